"""Encloses some nodes once, where no program need be kept."""

from collections.abc import Sequence

from certify.core.graph import Node, unrolled
from certify.core.interval import Box
from certify.core.tape.program import Program


def enclosed(nodes: Sequence[Node], inputs: Sequence[Node] = (), values: Box | None = None) -> Box:
    """One row for each node, and one column for each column of the inputs' values."""
    if values is None:
        return Program(unrolled(nodes)).bounds()
    return Program(unrolled(nodes), inputs).bounds(values)
