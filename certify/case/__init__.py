"""From what the user wrote, in TOML or Python, to a `Case`."""

from certify.case.load import load_case
from certify.case.settings import with_settings

__all__ = ["load_case", "with_settings"]
