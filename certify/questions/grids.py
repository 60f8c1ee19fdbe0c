"""What the questions that use the engine of grids share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.case.opaque import Opaque
from certify.core import NotCertified
from certify.core.graph import ZERO, Node
from certify.core.model import Chain, Question, premises
from certify.core.theorems.grid.lyapunov import Layout
from certify.questions.pilots import asked_states, run_pilot
from certify.questions.task import Task
from certify.search.domains import closed_domain
from certify.search.grid.means import Fit, Setting
from certify.search.grid.survey import late_draws
from certify.simulation.pilot import unsettled
from certify.simulation.stepper import first_states
from certify.simulation.tuning import PILOT_PATHS

# A bracket is twice delta wide. This leaves room for the centre's own error, and for rounding.
_HALF = 0.48
# A mean below this share of the precision, beside the reward's size, is taken to be 0.
_ZERO = 0.05


def setting(chain: Chain, question: Question, task: Task, terms: Sequence[Node] = ()) -> Setting:
    """It raises NotCertified if the premises fail, or the chain is not one for a grid."""
    if not isinstance(chain, Opaque):
        late_draws(chain, terms[0] if terms else ZERO)
    chain = closed_domain(chain, lambda candidate: premises.closed(candidate, terms))
    pilot = run_pilot(chain, first_states(chain, question, PILOT_PATHS, task.rng), task)
    if pilot.trend:
        raise unsettled(pilot.trend)
    asked = asked_states(chain, question)
    if not np.isfinite(asked).all():
        raise NotCertified("the region is unbounded")
    return Setting(chain, pilot, asked, task.rng, task.settings.effort)


def needed(fit: Fit, precision: float) -> float:
    """The delta at which a mean's bracket is as narrow as asked."""
    vanishes = abs(fit.mean) < _ZERO * precision * fit.size
    return _HALF * precision * (fit.size if vanishes else abs(fit.mean))


def described(layout: Layout) -> str:
    sizes = [" x ".join(f"{len(line):,}" for line in knots) for knots in layout.knots]
    stages = f", for the step's {len(sizes)} stages" * (len(sizes) > 1)
    return f"multilinear on {' and '.join(sizes)} knots{stages}"
