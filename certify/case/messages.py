"""The parts of an error message: where the problem is, and what may have been meant."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from certify.core import InputError


@contextmanager
def located(place: str, separator: str = ": ") -> Iterator[None]:
    """Put the place in front of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{separator}{error}" if place else str(error)) from error.__cause__


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = list(known)
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold()[:80], folded, n=1)
    if close:
        hint = f"did you mean {folded[close[0]]!r}?"
    else:
        listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
        hint = f"the choices are {listed}" if choices else "there are none"
    return InputError(f"unknown {kind} {name!r:.80}; {hint}")
