"""Why a chain gets no convergence certificate, in terms that its author can act on."""

from __future__ import annotations

import math

import numpy as np

from certify.arrays import Floats
from certify.certificate.convergence import drift_inequality, length_inequality
from certify.certificate.norms import Norm
from certify.chain.laws import draw
from certify.chain.model import Chain, Convergence
from certify.errors import NotCertified
from certify.interval.box import Box
from certify.kernels.simulate import Stepper
from certify.learn.drift import contraction_terms
from certify.learn.frame import Frame
from certify.questions.work import Work
from certify.verify.scores import Scores
from certify.verify.search import Goal
from certify.verify.support import Support
from certify.verify.witness import Witness

_DEEP_LEVEL = 14


def infinite_distance(chain: Chain, question: Convergence, work: Work) -> None:
    if chain.bounded:
        return
    inequality = length_inequality(chain, question, Norm(kind="l1"), Witness.flat())
    if math.isinf(work.attempt(inequality, [Goal(1e300, 1.0)], 0.002, sampled=False).bounds[0]):
        raise NotCertified(
            "the mean length of the first step has no finite bound: the noise's tail is too heavy, "
            "so the Wasserstein-1 distance may be infinite",
            "Use noise with a finite mean, or clip the state to a bounded range.",
        )


def thrown_outward(chain: Chain, frame: Frame, work: Work) -> None:
    """Simulation never goes far out, so look there on purpose."""
    if chain.bounded:
        return
    x = frame.beyond(256, work.rng)
    x = x[:, np.argsort(frame.distances(x).sum(axis=0))]
    y, stepper = x, Stepper(chain)
    for _ in range(24):
        y = stepper(y, draw(chain.noise, work.rng, y.shape[1]))[0]
    distance = np.abs(x - frame.centre[:, None]).max(axis=0)
    lost = ~(np.abs(y).max(axis=0) < 1e40 * (1 + distance))
    if lost.mean() > 0.05:
        raise NotCertified(
            f"the chain is transient: from {chain.place(x[:, lost.argmax()])} and beyond, each "
            "step throws the state further out, however stable a simulation looks",
            "Bound the step far out (clip the gradient or the state), or shrink it there.",
        )


def no_contraction(promise: float, trend: str | None) -> NotCertified:
    """`promise` is the decay that simulation shows between nearby copies."""
    if trend:
        return NotCertified(
            f"there seems to be no stationary law: {trend}, and nearby copies of the chain "
            + ("never approach" if promise < 1e-9 else "approach too rarely"),
            "Check that the chain is stable at these parameters.",
        )
    if promise > 1e-9:
        return NotCertified(
            f"nearby copies of the chain seem to approach, by a factor {math.exp(-promise):.6g} "
            "a step, but no fixed norm that was tried shows it",
            "Write the chain in coordinates in which a step contracts, or several steps at once.",
        )
    return NotCertified(
        "nearby copies of the chain do not approach on average: their distance changes by a factor "
        f"of about {math.exp(-promise):.6g} a step",
        "The same law can often be written with another use of the noise, under which copies do "
        "approach. `[passage]` and `[poisson]` need no contraction.",
    )


def _mean_contraction(chain: Chain, norm: Norm, state: Floats) -> float:
    """A lower bound on E Df at a state, or NaN where the noise cannot be partitioned."""
    scores = Scores(drift_inequality(chain, norm, Witness.flat(), False), sampled=False)
    if not scores.affordable:
        return math.nan
    return float(scores(Box.point(state[:, None]), np.array([_DEEP_LEVEL]), None).value.low[0, 0])


def drift_fails(chain: Chain, norm: Norm, cell: Box, work: Work) -> NotCertified:
    """The drift inequality is false, for the witnesses tried, at a state of the cell."""
    state = Support(chain.axes).points(cell)
    expected = _mean_contraction(chain, norm, state[:, 0])
    scalar = Norm(**{**vars(norm), "kind": "l2"}) if norm.kind == "directional" else norm
    z = draw(chain.noise, work.rng, 1000)
    typical = float(np.median(Stepper(chain, contraction_terms(chain, scalar))(state, z)[1]))
    where = f"the drift inequality KV < V fails near {chain.place(state[:, 0])}"
    if typical < 1 < expected:
        return NotCertified(
            f"{where}: a typical step contracts there (Df = {typical:.4g}), but rare draws "
            f"expand so much that E Df is at least {expected:.4g}",
            "Bound the effect of the rare draws. Simulation alone will not show it.",
        )
    return NotCertified(
        f"{where}: no V was found that shows the chain either contracting there or moving on. "
        "It may be trapped nearby, as by a second attracting point",
        "Look at the step near that state with `certify simulate`. If the chain does move on, try "
        "`--learner network` or another `--norm`.",
    )
