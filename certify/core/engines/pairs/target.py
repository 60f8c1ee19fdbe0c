"""What is proved about a sampler's target: exact draws from it, or the height of its weight."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from certify.core import Bools, Floats, LimitReached, NotCertified
from certify.core.engines.pairs import cover
from certify.core.engines.pairs.ellipsoids import Ellipsoids
from certify.core.engines.pairs.envelope import Pieces, Rejection, draw_parts
from certify.core.engines.pairs.parts import Part
from certify.core.engines.pairs.ridges import Ridges
from certify.core.interval import Box
from certify.core.model.sampler import SamplerChain

Frame = tuple[Floats, Floats]  # the centre and the factor of shells
Frames = Mapping[int, Frame]  # by the first coordinate of a part; the other parts get cells

_OUTSIDE = 1e-3  # of the tolerance: the mass that may lie outside the cells. Any value is sound.


def _shells(part: Part, frames: Frames) -> Ellipsoids | None:
    if frame := frames.get(part.coordinates[0]):
        return Ellipsoids(part, Ridges(part), *frame)
    if len(part.coordinates) > cover.MOST_COORDINATES:
        raise NotCertified(f"cells cover at most {cover.MOST_COORDINATES} dependent coordinates")
    return None


def height(part: Part, frames: Frames) -> float:
    """At least the part's value at every state."""
    shells = _shells(part, frames)
    return shells.height if shells else cover.height(part)


def no_envelope(failure: NotCertified) -> NotCertified:
    if isinstance(failure, LimitReached | cover.MassAtAnEnd):
        return failure
    return NotCertified(
        f"the target's mass is not proved to be finite: {failure}",
        "If the density is improper there is no stationary law. Otherwise bound the range in "
        "[state], or transform the variable so that its tails are lighter.",
    )


class Stationary:
    """Draws from the target, which has these `parts`. It is picklable."""

    def __init__(
        self, chain: SamplerChain, parts: Sequence[Part], frames: Frames, tolerance: float
    ) -> None:
        if not (chain.low < chain.high).all():
            raise NotCertified("a range of the state is a single point, so there is no density")
        self.parts, share = [], _OUTSIDE * tolerance / len(parts)
        try:
            for part in parts:
                pieces: Pieces = _shells(part, frames) or cover.Cover(part, share)
                self.parts.append(Rejection(part, pieces))
        except NotCertified as failure:
            raise no_envelope(failure) from None

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Box, Bools]:
        """Independent draws, and whether each was decided."""
        return draw_parts(self.parts, count, rng)
