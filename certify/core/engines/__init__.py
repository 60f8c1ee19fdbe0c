"""The ways to establish a bound: on cells that cover the domain, or on sampled paths."""

from certify.core.engines.cells.accumulate import BOXES_TYPE, Guide, NoiseBoxes, slack
from certify.core.engines.cells.confirm import Cells
from certify.core.engines.cells.cover import DEEPEST, LEVEL_OFFSET
from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.cells.integrand import Integrand
from certify.core.engines.cells.quadrature import integrate
from certify.core.engines.cells.sampling import Sampler
from certify.core.engines.cells.scores import Scores
from certify.core.engines.cells.thresholds import comparison
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Draws
from certify.core.engines.engine import LOOKS, Engine
from certify.core.engines.matrix.classes import closed_classes, reaching
from certify.core.engines.matrix.cycles import Cycles
from certify.core.engines.matrix.equations import Equations, Solver
from certify.core.engines.matrix.explore import domain_size, explore
from certify.core.engines.matrix.listing import Function, Listing
from certify.core.engines.matrix.outcomes import Step
from certify.core.engines.matrix.powers import LARGEST_DENSE, ROUND_UP, Flow, Rounded
from certify.core.engines.paths.points import BLOCK, Paths
