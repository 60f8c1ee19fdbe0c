"""The instructions of a tape: their codes, and the switch that runs an operator's rule.

An instruction is (code, out, a, b, c). A register is the offset of `LANES` consecutive doubles.
"""

from collections.abc import Callable
from typing import Any

from certify.core.graph import OPERATORS

LANES = 128  # points or boxes that pass through the tape together

# Each interpreter spells out these instructions. The others come from the operators' records.
_BUILT_IN = ["input", "output", "const", "lookup", "range", "locate", "interpolate", "piecewise"]
INPUT, OUTPUT, CONST, LOOKUP, RANGE, LOCATE, INTERPOLATE, PIECEWISE = range(len(_BUILT_IN))
_ENCLOSED = sorted(name for name, rule in OPERATORS.items() if rule.enclosure)
CODES = {name: code for code, name in enumerate(_BUILT_IN + _ENCLOSED)}
ROUGH = len(CODES)  # added to a code, it asks for the operator's rough enclosure

Cases = dict[int, tuple[Any, Callable[..., Any]]]  # by code, an arity and a function
SWITCHES: list[tuple[Callable[..., bool], Cases]] = []


def cases(field: str, offset: int = 0) -> Cases:
    """One field of each record that has it: "value", "enclosure" or "rough"."""
    rules = [rule for rule in OPERATORS.values() if getattr(rule, field)]
    return {CODES[rule.name] + offset: (rule.arity, getattr(rule, field)) for rule in rules}


def switch(known: Cases) -> Callable[..., bool]:
    """A function that only compiled code can call; `native` writes its machine code."""

    def operate(code: int, lanes: int, registers: tuple[int, ...], ends: tuple[Any, ...]) -> bool:
        """Apply the code's function in each lane, or return False if the code is unknown.

        `registers` is (out, a, b, c). `ends` is one array of values, or the lower and upper ends.
        """
        raise TypeError("this is for compiled code only")

    SWITCHES.append((operate, known))
    return operate
