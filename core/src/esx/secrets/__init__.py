"""Keep passwords and keys out of everything that esx shows or stores."""

from esx.secrets.masking import MASK, redact, typed_passwords
from esx.secrets.recognition import is_plain, is_secret_name
from esx.secrets.store import Secrets

__all__ = ["MASK", "Secrets", "is_plain", "is_secret_name", "redact", "typed_passwords"]
