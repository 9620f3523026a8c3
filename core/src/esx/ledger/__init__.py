"""The ledger: what one job has put into one target, and from which resources.

All SQL about a job is in this package, as named queries and transitions. It decides nothing.
"""

from esx.ledger.ledger import Ledger

__all__ = ["Ledger"]
