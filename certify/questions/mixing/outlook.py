"""Which route can certify `[mixing]` for a chain that is not listed, as far as its form shows."""

from __future__ import annotations

from certify.case.opaque import UNTRACED, Opaque
from certify.core import NotCertified
from certify.core.graph import Node, mask, unguarded, walk
from certify.core.model import Chain, support_of
from certify.core.model.sampler import SamplerChain
from certify.core.theorems.boxes.mixing import prove_premises
from certify.core.theorems.distance import Mixing
from certify.search.domains import closed_domain

DECLARE_IT = (
    "The step looks like an accept/reject step. If it is a Metropolis sampler, declare it with "
    "`[sampler]`, whose copies can be made to meet."
)
_BOXES = "`statistical` if boxes that hold every start shrink to one state"
_LAST_STEP = (
    "`proved` or `statistical` if the step is continuous, has a Wasserstein rate and smooths the "
    "law of the state"
)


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
        stays = f.op == "where" and x in f.args[1:]  # where(test, proposal, x)
        if stays and decides(f.args[0], f.args[2] if f.args[1] is x else f.args[1]):
            return True
        for node in walk([f], lambda n: n.op not in ("add", "sub")):  # x + test * increment
            if node.op == "mul" and any(
                a.op in ("lt", "le") and decides(a, b) for a, b in (node.args, node.args[::-1])
            ):
                return True
    return False


def outlook(chain: Chain, question: Mixing) -> str:
    if isinstance(chain, Opaque):
        return f"An estimate only, if copies with the same noise meet exactly: {UNTRACED}."
    if isinstance(chain, SamplerChain) and chain.sampler.method != "ula":
        return (
            "The grade can be `statistical`, by coupled pairs, if an envelope of the target can be "
            "proved."
        )
    try:
        closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    except NotCertified as failure:
        return f"No certificate: {failure}."
    by_hand = accepts_or_rejects(chain)
    real = chain.speed is None and not chain.integer.all() and bool(support_of(chain).continuous)
    ways = [_BOXES] * chain.bounded + [_LAST_STEP] * (real and not by_hand)
    found = f"The premises hold. The grade can be {', or '.join(ways)}."
    if not ways:
        found = (
            "The domain is unbounded, so expect an estimate at most: the grade can be "
            f"{_BOXES}, which is rare there."
        )
    return found + f" {DECLARE_IT}" * by_hand
