"""What every engine offers: a test of stated upper bounds on some named quantities."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from certify.core import Floats
from certify.core.engines.draws import Draws

LOOKS = 4  # a test that fails is repeated with more effort, up to this many times in all
BRIEF_LOOKS = 2  # a run takes no more, so that a check has closer looks in reserve
NOWHERE = np.zeros(0)  # for a bound that concerns no one state


class Outcome(NamedTuple):
    """`bounds` were established. If they exceed those stated, `state` is where, or `NOWHERE`, and
    `refuted` says whether the stated bound was shown to be false there."""

    bounds: Floats
    state: Floats | None = None
    refuted: bool = False


class Engine(Protocol):
    """All that an engine is built from must be fixed before the draws of its test."""

    names: Sequence[str]

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        """Test one stated bound for each name. With `brief`, take the first looks only.

        Each bound returned is false with probability at most `draws.risk`, and never without draws.
        """
