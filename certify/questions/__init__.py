"""The registry of questions. Each has a package of its name, whose `KIND` describes it.

Nothing is imported until it is used, so that `certify --help` stays quick.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from certify.case.keys import Keys
    from certify.questions.interface import Kind

NAMES = ("convergence", "mixing", "passage", "poisson", "density")


def kind(name: str) -> Kind:
    found: Kind = importlib.import_module(f"{__name__}.{name}").KIND
    return found


def keys() -> dict[str, type[Keys]]:
    return {name: kind(name).keys for name in NAMES}
