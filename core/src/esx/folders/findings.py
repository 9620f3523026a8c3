"""What only a walk can tell the engine. To a connector, each is the kind that it derives from."""

from esx.model import Incomplete, Resource, Skipped


class Marked(Skipped, frozen=True):
    """A folder that holds a marker. That is no accident, so the brake lets its documents go."""


class Inaccessible(Incomplete, frozen=True):
    """A gap that is not due to a server being away, so its readers may have changed unseen."""


class Replaced(Resource):
    """A file that this walk has listed already, and that has changed since."""
