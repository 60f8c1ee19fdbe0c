"""A density as stationary means, where Doeblin's theorem does not apply."""

from __future__ import annotations

from certify.core import NotCertified, runtime
from certify.core.evidence import stored_domain
from certify.core.graph import unguarded
from certify.core.model import Chain, premises
from certify.core.theorems.density import Density
from certify.core.theorems.grid.density import GridDensity, kernel_at
from certify.questions import grids
from certify.questions.density import tuning
from certify.questions.task import Task
from certify.search.domains import closed_domain
from certify.search.grid import means, regeneration
from certify.search.grid.means import Fit
from certify.search.grid.survey import late_draws


def spreading_draws(chain: Chain, question: Density) -> list[list[int]]:
    """Each coordinate with its draw. It raises NotCertified unless grids may serve."""
    if question.kernel is not None or not question.at:
        raise NotCertified("brackets from stationary means need `at`, and the step itself")
    closed_domain(chain, premises.closed)
    draws = list(map(list, regeneration.pairing(chain, dict(enumerate(unguarded(chain.f))))))
    late_draws(chain, kernel_at(chain, draws, question.at[0]))
    return draws


def gather(
    chain: Chain, question: Density, task: Task
) -> tuple[GridDensity, list[tuple[str, str]]]:
    """The section, and facts about it."""
    draws, setting = spreading_draws(chain, question), grids.setting(chain, question, task)

    def aims(fit: Fit) -> tuple[float, float]:
        needed = grids.needed(fit, question.precision)
        return needed, needed

    runtime.current().progress("bounding the time to regenerate")
    with runtime.share_of_time(tuning.REGENERATION_SHARE):
        renewal, proofs = regeneration.prove(setting, contracting=False)[0], []
    for k, y in enumerate(question.at):
        runtime.current().progress(f"bracketing the density at {chain.place(y)}")
        with runtime.share_of_time(1 / (len(question.at) - k)):
            proofs.append(means.prove(setting, kernel_at(setting.chain, draws, y), aims).mean.proof)
    section = GridDensity(
        grade="proved",
        domain=stored_domain(setting.chain),
        at=list(map(list, question.at)),
        draws=draws,
        regeneration=renewal,
        averages=proofs,
    )
    names = (f"Witness at {chain.place(y)}" for y in question.at)
    return section, [
        (name, grids.described(p.layout)) for name, p in zip(names, proofs, strict=True)
    ]
