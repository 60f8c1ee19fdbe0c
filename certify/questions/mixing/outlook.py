"""Which route can certify `[mixing]` for a chain that is not listed, as far as its form shows."""

from __future__ import annotations

from certify.case.opaque import UNTRACED, Opaque
from certify.core import LimitReached, NotCertified
from certify.core.graph import Node, mask, unguarded, walk
from certify.core.model import Chain, premises
from certify.core.theorems.boxes.mixing import prove_premises
from certify.core.theorems.distance import Mixing
from certify.search.domains import closed_domain

DECLARE_IT = (
    "The step looks like an accept/reject step. If it is a Metropolis sampler, declare it with "
    "`[sampler]`, whose copies can be made to meet."
)
_BOXES = "`statistical` if boxes that hold every start shrink to one state"
_LAST_STEP = "`proved` or `statistical` if the chain has a Wasserstein rate and one last step smooths its law"


def accepts_or_rejects(chain: Chain) -> bool:
    """Whether a real coordinate either stays or goes to a random proposal, by a test that compares
    the state with a draw which the proposal does not use."""
    if isinstance(chain, Opaque) or chain.speed is not None:
        return False
    state, noise = mask(chain.x), mask(chain.z)

    def decides(test: Node, proposal: Node) -> bool:
        return bool(test.uses & state and proposal.uses & test.uses & noise) and bool(
            test.uses & noise & ~proposal.uses
        )

    for axis, x, f in zip(chain.axes, chain.x, unguarded(chain.f), strict=True):
        if axis.integer:
            continue
        if f.op == "where" and x in f.args[1:]:  # where(test, proposal, x)
            if decides(f.args[0], f.args[2] if f.args[1] is x else f.args[1]):
                return True
        for node in walk([f], lambda n: n.op not in ("add", "sub")):  # x + test * increment
            if node.op == "mul" and any(
                a.op in ("lt", "le") and decides(a, b) for a, b in (node.args, node.args[::-1])
            ):
                return True
    return False


def _smooth(chain: Chain) -> bool:
    """Whether the step is continuous in the state, and has some continuous noise."""
    support = premises.support_of(chain)
    if chain.speed is not None or chain.integer.all() or not support.continuous:
        return False
    try:
        premises.continuous(chain)
    except LimitReached:
        raise
    except NotCertified:
        return False
    return True


def outlook(chain: Chain, question: Mixing) -> str:
    if isinstance(chain, Opaque):
        return f"An estimate only, if copies with the same noise meet exactly: {UNTRACED}."
    sampler = getattr(chain, "sampler", None)
    if sampler is not None and sampler.method != "ula":
        return (
            "The grade can be `statistical`, by coupled pairs, if an envelope of the target can be "
            "proved."
        )
    try:
        chain = closed_domain(chain, lambda candidate: prove_premises(candidate, question))
        ways = [_BOXES] * chain.bounded + [_LAST_STEP] * _smooth(chain)
    except NotCertified as failure:
        return f"No certificate: {failure}."
    advice = f" {DECLARE_IT}" * accepts_or_rejects(chain)
    if not ways:
        return (
            "The domain is unbounded, so expect an estimate at most: the grade can be "
            f"{_BOXES}, which is rare there.{advice}"
        )
    return f"The premises hold. The grade can be {', or '.join(ways)}.{advice}"
