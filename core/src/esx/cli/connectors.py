"""esx connectors"""


def connectors() -> None:
    """List what is installed, or one connector's settings."""
