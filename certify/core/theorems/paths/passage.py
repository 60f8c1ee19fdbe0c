"""Brackets on a passage problem at single states, from paths, in any dimension.

A loose bracket at every state closes the paths that are cut. A control variate, made from a learned
function about which nothing is proved, narrows the result. docs/paths.md has the proofs.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from flint import arb
from pydantic import Field, model_validator

from certify.core import NotCertified, runtime
from certify.core.engines.paths import controls, features
from certify.core.engines.paths.controls import NO_CONTROL, Control, Network
from certify.core.engines.paths.sequential import Plan, SequentialPaths
from certify.core.engines.paths.walker import Cut, Shadow, Terms, Walker
from certify.core.evidence import (
    Audit,
    Derivation,
    Index,
    Interval,
    Moderate,
    Proof,
    Reader,
    Record,
    intervals,
    require,
)
from certify.core.graph import Node
from certify.core.interval import Box, above
from certify.core.model import Chain, enclosure, ends, on_box
from certify.core.tape import Program
from certify.core.theorems.passage import brackets, per_step, prove_premises, transition
from certify.core.theorems.paths.distances import contraction
from certify.core.theorems.paths.envelope import Earnings
from certify.core.theorems.paths.waits import MOST_TICKS, Length, Wait
from certify.core.theorems.stopping import Passage, PassageTerms

MOST_UNITS = 1024  # in any layer of a network
MOST_PATHS, MOST_BLOCKS = 1 << 20, 10**5  # in a block, and in a plan
_TIME_SHARE = 0.9  # of the time until the stop, for a run's tests; any value is sound

Numbers = Annotated[list[Moderate], Field(min_length=1, max_length=MOST_UNITS + 1)]
Layer = Annotated[list[Numbers], Field(min_length=1, max_length=MOST_UNITS)]


class StoredControl(Record):
    """A network on the nodes `inputs`. With `points` it is the learned function, and the control
    is a table. Otherwise its outputs weight the `features`, which are positions among the basic
    ones followed by two for each of `directions`."""

    inputs: Annotated[list[Index], Field(max_length=MOST_UNITS)]
    hidden: Layer
    output: Layer
    limits: Annotated[list[Length], Field(max_length=MOST_UNITS)]
    points: Annotated[list[Numbers], Field(max_length=32)] = []
    features: Annotated[list[Index], Field(max_length=MOST_UNITS)] = []
    directions: Annotated[list[list[Index]], Field(max_length=16)] = []

    @model_validator(mode="after")
    def _has_even_rows(self) -> Self:
        if any(len(set(map(len, layer))) > 1 for layer in (self.hidden, self.output)):
            raise ValueError("the rows of a layer must have one length")
        return self

    def load(self, chain: Chain, question: Passage, model: Reader) -> Control:
        network = Network(*map(np.array, (self.hidden, self.output, self.limits)))
        inputs = [model(k, chain.x) for k in self.inputs]
        if self.points:
            points = [np.array(line) for line in self.points]
            return controls.tabulated(chain, network, inputs, transition(chain, question), points)
        if any(len(direction) != len(chain.noise) for direction in self.directions):
            raise NotCertified("a direction needs one entry for each draw")
        offered = features.offered(chain, [[model(k, chain.x) for k in d] for d in self.directions])
        if max(self.features, default=0) >= len(offered):
            raise NotCertified("the control names a feature that the model does not have")
        return controls.weighted(network, inputs, [offered[k] for k in self.features])


class Shadowing(Record):
    """Paths in doubles, for a chain that contracts. See `Shadow`."""

    rounding: Length
    radius: Length

    def load(self, chain: Chain, centre: Sequence[float]) -> Shadow:
        if not self.rounding <= self.radius / 2:
            raise NotCertified("the rounding of a step exceeds half the radius of its shadow")
        spread = arb(self.rounding) / (1 - arb(contraction(chain, tuple(centre))[0]))
        return Shadow(self.rounding, self.radius, above((2 * spread / self.radius) ** 2))


class PathTest(Record):
    """The proof bounds u and -u at the state `at[index]`. See `Cut` and `Plan` for the rest."""

    index: Index
    steps: Annotated[int, Field(ge=1, le=MOST_TICKS)]
    faintest: Annotated[float, Field(ge=0, lt=1)]
    low: Annotated[float, Field(gt=-1e100, le=0)]
    high: Annotated[float, Field(ge=0, lt=1e100)]
    size: Annotated[int, Field(ge=1, le=MOST_PATHS)]
    blocks: Annotated[int, Field(ge=1, le=MOST_BLOCKS)]
    aim: Length
    centre: Moderate
    stake: Length
    proof: Proof

    def engine(self, walker: Walker, chain: Chain, question: Passage) -> SequentialPaths:
        if self.index >= len(question.at) or not walker.holds(start := question.at[self.index]):
            raise NotCertified("some paths do not start at a state of `at` within their region")
        cut = Cut(self.steps, self.faintest, self.low, self.high)
        plan = Plan(self.size, self.blocks, self.aim, self.centre, self.stake)
        return SequentialPaths(walker, start, cut, plan, chain.place(start))


def terms_of(chain: Chain, question: Passage, closing: Node, running: Box) -> Terms:
    step = per_step(chain, question)
    return Terms(step.until, step.reward, step.final, step.discount, closing, running)


class SimulatedPassage(PassageTerms):
    """The claims are `values`, that u is finite at every state, and that no mean stopping time
    exceeds `mean_time`. Paths are cut where they may leave `region`."""

    engine: Literal["paths"] = "paths"
    wait: Wait | None
    control: StoredControl | None
    shadowing: Shadowing | None
    region: list[Annotated[list[float | None], Field(min_length=2, max_length=2)]]
    negligible: Length
    tests: list[PathTest]
    values: list[Interval] = Field(default_factory=list)
    mean_time: float | None = None
    open_ends: list[str] = Field(default_factory=list)

    def _walker(self, chain: Chain, question: Passage, model: Reader, terms: Terms) -> Walker:
        if len(self.region) != len(chain.axes) or not question.at:
            raise NotCertified("the region of the paths does not match the model")
        low, high = np.array(self.region, dtype=np.float64).T  # null becomes NaN
        region = Box(np.fmax(low, terms.running.low), np.fmin(high, terms.running.high))
        if (region.low > region.high).any():
            raise NotCertified("the region of the paths is empty")
        control = self.control.load(chain, question, model) if self.control else NO_CONTROL
        shadow = self.shadowing.load(chain, question.at[0]) if self.shadowing else None
        return Walker(chain, terms, control, region, self.negligible, shadow)

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        proved, open_ends = prove_premises(chain, question)
        audit.premises += proved
        earnings, wait, longest = Earnings(chain, question), None, np.inf
        if self.wait:
            wait = self.wait.derive(chain, question.until, earnings.running, audit)
            longest = float(enclosure([wait], on_box(chain, earnings.running)).high[0])
        closing = earnings.closing(wait)
        walker = self._walker(
            chain, question, model, terms_of(chain, question, closing, earnings.running)
        )
        at = chain.columns(question.at)
        low, high = brackets(chain, question, closing, at)
        stopped = Program([question.until], chain.x).bounds(Box.point(at)).high[0] > 0
        for done, test in enumerate(self.tests):
            engine, k = test.engine(walker, chain, question), test.index
            if stopped[k]:
                raise NotCertified("some paths start at a state that may have stopped")
            share = _TIME_SHARE / (len(self.tests) - done) if audit.issuing else 1.0
            with runtime.share_of_stop(share):
                upper, minus_lower = audit.establish(chain, engine, test.proof)
            low[k], high[k] = max(low[k], -minus_lower), min(high[k], upper)
        claimed = self.claiming(
            values=intervals(Box(low, high)),
            mean_time=longest if longest < np.inf else None,
            open_ends=open_ends,
        )
        return Derivation(claimed, functools.partial(brackets, chain, question, closing))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        but = ends.excepted(self.open_ends, derived.open_ends)
        found = [f"u is finite at every state{but}"]
        if self.mean_time is not None:
            holds = derived.mean_time is not None and derived.mean_time <= self.mean_time
            claim = f"the mean stopping time is at most {self.mean_time!r} from every state{but}"
            found.append(require(holds, claim))
        return found + self.value_findings(self.values, derived.values, model)
