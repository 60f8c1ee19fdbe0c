"""What both theorems store about their paths of boxes."""

from __future__ import annotations

import math
from typing import Annotated

from pydantic import Field

from certify.core.engines.paths.boxes import MOST_PIECES, Cuts, Maps, maps_of
from certify.core.evidence import Proof, Record
from certify.core.model import Chain

MOST_PATHS = 1 << 19
# Any values of these are sound, but a replay needs them as they were.
GROWTH = (1, 2, 4, 16)  # the paths in all at each look, as multiples of those at the first
_LARGEST_BLOCK = 2048


class BoxPaths(Record):
    """`paths` is their number at the first look. `peeled` and `pieces` are the `Cuts`."""

    paths: Annotated[int, Field(ge=2, le=MOST_PATHS)]
    peeled: Annotated[int, Field(ge=0, le=MOST_PIECES)]
    pieces: Annotated[int, Field(ge=1, le=MOST_PIECES)]
    proof: Proof

    def maps(self, chain: Chain) -> Maps:
        return maps_of(chain).cutting(Cuts(self.peeled, self.pieces))

    @property
    def block(self) -> int:
        """The size that cuts the first look into an even number of blocks."""
        return math.ceil(self.paths / (2 * math.ceil(self.paths / (2 * _LARGEST_BLOCK))))
