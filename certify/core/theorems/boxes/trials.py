"""What both theorems store about their paths of boxes, and how a test takes its looks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from certify.core import NotCertified, runtime
from certify.core.engines import Draws
from certify.core.engines.paths.boxes import MOST_PIECES, Cuts, Maps, maps_of
from certify.core.evidence import Proof, Record
from certify.core.model import Chain

MOST_PATHS = 1 << 19
# Any values of these are sound, but a replay needs them as they were.
GROWTH = (1, 2, 4, 16)  # the paths in all at each look, as multiples of those at the first
_LARGEST_BLOCK = 2048

Found = TypeVar("Found")


def _block(
    follow: Callable[[int, np.random.Generator], Found], draws: Draws, job: tuple[int, int, int]
) -> Found:
    look, number, count = job
    return follow(count, draws.generator(look, number))


class Trials(Record):
    """`paths` is their number at the first look. `peeled` and `pieces` are the `Cuts`."""

    paths: Annotated[int, Field(ge=2, le=MOST_PATHS)]
    peeled: Annotated[int, Field(ge=0, le=MOST_PIECES)]
    pieces: Annotated[int, Field(ge=1, le=MOST_PIECES)]
    proof: Proof

    def maps(self, chain: Chain) -> Maps:
        return maps_of(chain).cutting(Cuts(self.peeled, self.pieces))


def looks(
    follow: Callable[[int, np.random.Generator], Found], paths: int, draws: Draws | None
) -> Iterator[tuple[list[Found], float]]:
    """At each look, what `follow` found in every block so far, and the look's share of the risk.
    `follow(count, rng)` follows that many independent paths."""
    if draws is None:
        raise NotCertified("simulated boxes are samples, and prove nothing")
    found: list[Found] = []
    for look, more in enumerate((np.diff([0, *GROWTH]) * paths).tolist()):
        blocks = 2 * -(-more // (2 * _LARGEST_BLOCK))
        jobs = [(look, k, (more + k) // blocks) for k in range(blocks)]
        found += runtime.current().blocks(functools.partial(_block, follow, draws), jobs)
        yield found, draws.branch(look, 1 / len(GROWTH)).risk
