"""Certified convergence rates, hitting times, stationary means and densities of Markov chains.

Names are loaded on first use, so that importing any part of the package stays cheap.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from certify.api import (
        Chain,
        ConvergenceResult,
        FunctionResult,
        PoissonResult,
        Results,
        Simulator,
        check,
        run,
    )
    from certify.case.load import load_case
    from certify.case.tracing.traced import take
    from certify.core import InputError

__all__ = [
    "Chain",
    "ConvergenceResult",
    "FunctionResult",
    "InputError",
    "PoissonResult",
    "Results",
    "Simulator",
    "check",
    "load_case",
    "run",
    "take",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'certify' has no attribute {name!r}")
        return getattr(importlib.import_module("certify.api"), name)

    def __dir__() -> list[str]:
        return __all__
