"""How an answer suggests that a session has expired."""

from enum import Enum, auto


class Doubt(Enum):
    """A site keeps to one of these ways."""

    LOGIN = auto()
    DENIED = auto()
    MISSING = auto()
    ANONYMOUS = auto()
    NO_LOGOUT = auto()
    OTHER = auto()
