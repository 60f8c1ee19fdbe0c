"""The question `[poisson]`."""

from functools import partial

from certify.core.theorems.poisson import PoissonSection, prove_premises
from certify.questions.interface import Kind
from certify.questions.outlook import outlook_on_cells
from certify.questions.poisson.keys import PoissonKeys
from certify.questions.poisson.result import PoissonResult

_BOXES = "the reward is bounded, and boxes that hold every start shrink"
KIND = Kind(
    __name__,
    PoissonKeys,
    PoissonResult,
    PoissonSection.STREAM,
    partial(outlook_on_cells, prove_premises, unless=_BOXES),
    routes=("boxes", "grid", "solve"),
)
