"""A text that is too long for a model is given the mean of its halves, so that none is lost."""


def halves(text: str) -> tuple[str, str]:
    """Cut at a space, if there is one near the middle."""
    half = len(text) // 2
    middle = max(text.rfind(" ", half // 2, half), 0) or half
    return text[:middle], text[middle:]
