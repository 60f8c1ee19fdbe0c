"""The section for Poisson's equation on grids: the mean, and then u and the CLT variance."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field

from certify.core import NotCertified, runtime
from certify.core.evidence import Audit, Derivation, Interval, Reader, require
from certify.core.interval import decimals
from certify.core.model import extent, premises
from certify.core.theorems.convergence import ConvergenceSection
from certify.core.theorems.grid import means, regeneration, solution
from certify.core.theorems.grid.means import MeanProof
from certify.core.theorems.grid.regeneration import Regeneration
from certify.core.theorems.grid.solution import VarianceProof
from certify.core.theorems.poisson import MeanTerms, Poisson, continuity


class GridPoisson(MeanTerms):
    """The claims are those of `PoissonSection`, and with a `regeneration` those of `ListedPoisson`.
    No bound is stored as evidence: each is computed from its grid, without random draws."""

    engine: Literal["grid"] = "grid"
    at: list[list[float]]
    average: MeanProof
    regeneration: Regeneration | None
    fluctuation: VarianceProof | None
    values: list[Interval] = Field(default_factory=list)
    variance: Interval | None = None

    def question(self, model: Reader) -> Poisson:
        reward = model(self.reward, model.chain.x + model.chain.z)
        return Poisson(reward=reward, at=model.states(self.at))

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question, guide = model.on(self.domain), self.question(model), audit.guide
        audit.premises += premises.closed(chain, [question.reward])
        runtime.current().progress("checking the mean")
        mean = means.establish(chain, question.reward, self.average, guide)
        least, most = extent(question.reward, premises.support_of(chain))  # it holds any average
        ends = max(mean.bracket.lower, least), min(mean.bracket.upper, most)
        exists, only, values, variance = continuity(chain), None, [], None
        exists = exists and f"{exists}, and Foster's criterion holds"
        rate = audit.lemmas.get("convergence")
        if exists and isinstance(rate, ConvergenceSection) and rate.domain == self.domain:
            only = "by the bound on convergence"
        if self.regeneration:
            runtime.current().progress("checking the solution")
            forgetting = regeneration.establish(chain, self.regeneration, guide)
            only = "the chain regenerates in a finite mean time"
            if forgetting.contraction:
                factor = decimals.rate(forgetting.contraction.rate)
                only = f"the step contracts by a factor of at most {factor}"
            else:
                exists = only
            u = solution.solution(mean, question.reward, forgetting, guide)
            values = solution.differences(u, chain.columns(question.at)) if self.at else []
            if self.fluctuation and exists:
                runtime.current().progress("checking the variance")
                variance = solution.variance(chain, u, self.fluctuation, guide)
        if exists:
            audit.premises.append(("A stationary law exists", exists))
            audit.premises += [("It is the only one", only)] if only else []
        claims = self.claiming(
            mean=Interval(lower=ends[0], upper=ends[1]),
            stationary=bool(exists),
            unique=bool(exists and only),
            values=values if exists else [],
            variance=variance,
        )
        return Derivation(claims)

    def findings(self, derived: Self, model: Reader) -> list[str]:
        found = self.mean_findings(derived)
        if self.variance:
            if derived.variance is None:
                raise NotCertified("the evidence does not give the CLT variance")
            found.append(self.variance.implied_by(derived.variance, "the CLT variance"))
        require(len(self.values) in (0, len(derived.values)), "one bracket for each state")
        states = [model.exactly(state) for state in self.at]
        names = (f"u({state}) - u({states[0]})" for state in states)
        return [*found, *map(Interval.implied_by, self.values, derived.values, names)]
