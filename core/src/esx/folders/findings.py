"""What only a walk can tell the engine. To a connector, each is the kind that it derives from."""

from esx.model import Resource, Skipped


class Marked(Skipped, frozen=True):
    """A folder that holds a marker. That is no accident, so the brake lets its documents go."""


class Replaced(Resource):
    """A file that this walk has listed already, and that has changed since."""
