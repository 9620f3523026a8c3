"""esx new-connector"""


def new_connector() -> None:
    """Write a package with a working connector."""
