"""An open ledger."""

import sqlite3

from esx.ledger.absent import Absent
from esx.ledger.ages import Ages
from esx.ledger.comparison import Comparison
from esx.ledger.conflicts import Conflicts
from esx.ledger.cursors import Cursors, Retries
from esx.ledger.database import Database
from esx.ledger.documents import Documents
from esx.ledger.expired import Expired
from esx.ledger.meta import Fingerprints, Indices, Meta
from esx.ledger.queries import Queries
from esx.ledger.readers import ReaderSets
from esx.ledger.resources import Resources
from esx.ledger.sources import Sources


class Ledger:
    """Use it from one thread. Changes last only after `commit`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.database = database = Database(connection)
        self.meta = Meta(database)
        self.indices = Indices(database)
        self.fingerprints = Fingerprints(database)
        self.sources = Sources(database)
        self.cursors = Cursors(database)
        self.retries = Retries(database)
        self.resources = Resources(database)
        self.documents = Documents(database)
        self.expired = Expired(database)
        self.ages = Ages(database)
        self.conflicts = Conflicts(database)
        self.absent = Absent(database)
        self.comparison = Comparison(database)
        self.readers = ReaderSets(database)
        self.queries = Queries(database)

    def commit(self) -> None:
        self.database.commit()

    def close(self) -> None:
        self.database.connection.close()
