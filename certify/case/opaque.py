"""A step that can be run but not traced. Nothing about it can be verified."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from certify.core import Floats
from certify.core.graph import Node
from certify.core.model import Chain, Noise, make_law

SEED = Noise("seed", make_law("uniform", (0, 1)))
UNTRACED = "the step is a simulator, which can be run but not verified"
TRACE_IT = "For a certificate, declare the noise and write the step as a `certify.Chain`."
_LARGE = 64  # for a smaller batch, a new generator would cost more than its steps


@dataclass(frozen=True)
class Opaque(Chain):
    """`run` takes one step from each state, and returns a row for each of `outcomes`: inputs that
    stand for the next state and any further numbers. The only noise is `SEED`."""

    run: Callable[[Floats, np.random.Generator], Floats]
    outcomes: tuple[Node, ...]
    Df: Node | None

    def take(self, x: Floats, z: Floats) -> Floats:
        """The generator starts afresh wherever the first seed recurs, so that copies of a large
        batch of paths that are given the same noise get the same random numbers."""
        x, z = np.broadcast_arrays(x, z)
        if not x.size:
            return np.empty((len(self.outcomes), 0))
        seed = int(z[0, 0] * 2**53)
        repeats = np.flatnonzero(z[0] == z[0, 0])[1:]
        copies = np.split(x, repeats if (repeats >= _LARGE).all() else [], axis=1)
        return np.hstack([self.run(copy, np.random.default_rng(seed)) for copy in copies])


def drawn(chain: Chain) -> tuple[Node, ...]:
    """The inputs that are random given the state."""
    return chain.outcomes if isinstance(chain, Opaque) else chain.z
