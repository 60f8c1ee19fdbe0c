"""A chain: its domain, its noise, its dynamics, and the premises about them."""

from certify.core.model.chain import Axis, Chain, Question, Region, State
from certify.core.model.dynamics import PLAIN, Clock, ahead, drift, flow
from certify.core.model.ends import End, finite_ends, unreached
from certify.core.model.extremum import HUGE, Maximiser, enclosure, extent, jump_slopes
from certify.core.model.laws.balls import precision
from certify.core.model.laws.base import Law
from certify.core.model.laws.catalogue import LAWS, make_law
from certify.core.model.laws.noise import Noise, draw
from certify.core.model.premises import NotInvariant, Premise, sizes, support_of
from certify.core.model.refutation import holds, impossible
from certify.core.model.support import Support, integers, on_box
