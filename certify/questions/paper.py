"""What the first-transition paper's algorithms share in handing a network to the verifier."""

from __future__ import annotations

from certify.core.witnesses import TableWitness
from certify.questions.pictures import Function
from certify.simulation.frame import LARGEST_WITNESS, Frame

ADVICE = "Raise `--effort`, or leave out `--method paper`."


def witness(frame: Frame, v: Function) -> TableWitness:
    """In too many dimensions nothing is verified, so nothing is tabulated."""
    return frame.freeze(v, (), False) if frame.d <= LARGEST_WITNESS else TableWitness.flat()


def facts(algorithm: int, training: str, bounded: bool) -> tuple[tuple[str, str], ...]:
    note = "the network says nothing beyond its box, so any bracket rests on other functions"
    return (
        ("Method", f"the first-transition paper's Algorithm {algorithm}"),
        ("Training", training),
        *[("Unbounded domain", note)] * (not bounded),
    )
