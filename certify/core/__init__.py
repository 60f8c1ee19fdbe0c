"""The trusted code. It imports nothing else from the package, and all claims rest on it."""

from certify.core.arrays import Bools, Floats, Ints
from certify.core.errors import (
    Escapes,
    InputError,
    LimitReached,
    NegativeRate,
    NotCertified,
    OutOfTime,
    TooLarge,
)
