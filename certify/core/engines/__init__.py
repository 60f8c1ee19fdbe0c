"""The ways to establish a bound: on cells that cover the domain, or on sampled paths."""

from certify.core.engines.cells.accumulate import accumulate
from certify.core.engines.cells.confirm import LOOKS
from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.cells.sampling import FEWEST_LEVEL
from certify.core.engines.cells.scores import Scores
from certify.core.engines.cells.thresholds import comparison
from certify.core.engines.draws import Draws
from certify.core.engines.paths import BLOCK, Paths
