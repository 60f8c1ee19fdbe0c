"""From a passage problem to its answer: the estimate, the evidence and the plots."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate import passage as theorems
from certify.certificate.audit import Audit
from certify.certificate.records import Interval
from certify.chain.graph import ONE, Node
from certify.chain.model import Chain, Passage
from certify.errors import NotCertified
from certify.learn.excursions import inside
from certify.learn.family import Model
from certify.learn.frame import LARGEST_WITNESS
from certify.questions.admission import admitted, blamed
from certify.questions.outlook import NO_COVER
from certify.questions.passage import evidence
from certify.questions.passage.problem import Problem
from certify.questions.pictures import Function, picture, slice_states
from certify.questions.work import SKIPPED, Draft, Work, certified, columns, domain_of, uncertified
from certify.results import Bracket, Curve, FunctionAnswer, Plot, Value
from certify.verify.witness import Witness

_ACCURATE = 2e-4  # a relative residual below which simulation could not improve an estimate
_POOR = 0.25
_WORK = 1.5e7  # simulated steps for one state, at effort 1


def _simulated(problem: Problem, state: Floats, work: float) -> tuple[float, float]:
    """u at a state by plain simulation, and the standard error."""
    trial = problem.follow(state.repeat(64, axis=1), work / 2)
    count = int(np.clip(work / trial.steps.mean(), 64, 1 << 20))
    paths = (
        trial if trial.unfinished.any() else problem.follow(state.repeat(count, axis=1), 4 * work)
    )
    if paths.unfinished.any():
        raise NotCertified(
            f"{paths.unfinished.sum():,} of {len(paths.steps):,} simulated paths from "
            f"{problem.chain.place(state[:, 0])} had not stopped after {paths.steps.max():,.0f} steps, "
            "so u may be infinite",
            "Check that `until` can be reached from every state.",
        )
    return float(paths.reward.mean()), float(paths.reward.std() / math.sqrt(count))


def _estimates(problem: Problem, u: Function, error: float) -> tuple[Floats, Floats]:
    """Values at the states asked for, and bounds on their likely errors. Where training leaves a
    residual, simulation from those states is the more accurate."""
    at = columns(problem.chain, problem.question.at)
    values = u(at)
    doubts = np.abs(values) * min(error, _ACCURATE)
    rough = (error > _ACCURATE) | ~inside(problem.frame, at) | (not problem.enclosed)
    for k in np.flatnonzero(problem.running(at) & rough):
        runtime.current().progress(f"simulating from {problem.chain.place(at[:, k])}")
        try:
            value, spread = _simulated(
                problem,
                at[:, [k]],
                _WORK * problem.work.settings.effort / (8 if problem.chain.opaque else 1),
            )
        except NotCertified:
            if error > _POOR or not problem.enclosed:
                raise
            continue
        if not problem.enclosed and spread > 0.05 * abs(value) and error > _ACCURATE:
            raise NotCertified("simulated rewards are so variable that their mean may be infinite")
        agree = abs(value - values[k]) < 3 * spread and spread > error * abs(value) / 4
        values[k], doubts[k] = values[k] if agree else value, spread
    return values, doubts


def _plots(problem: Problem, u: Function, closing: Node | None) -> tuple[Plot, ...]:
    chain, frame = problem.chain, problem.frame
    count = 11 if frame.d == 1 else 15
    lines, x = slice_states(frame, count)
    live, paths = problem.running(x), 400 if frame.d == 1 else 100
    found = problem.follow(x[:, live].repeat(paths, axis=1), 2e6)
    simulated = u(x)
    simulated[live] = (
        np.where(found.unfinished, np.nan, found.reward).reshape(-1, paths).mean(axis=1)
    )
    label = f"simulation ({paths} paths a state)"
    caption = (
        "The learned solution, beside an independent simulation wherever all its paths stopped."
    )
    ends = {}
    if closing is not None:
        bracket = functools.partial(theorems.brackets, chain, problem.question, closing)
        ends = {
            "certified lower end": lambda x: bracket(x).low,
            "certified upper end": lambda x: bracket(x).high,
        }
    if frame.d == 1:
        (line,), states = slice_states(frame)
        low, high = (end(states) for end in ends.values()) if ends else (None, None)
        band = () if low is None else (Curve("certified bracket", line, low, "band", high),)
        extra = (*band, Curve(label, lines[0], simulated, "points"))
        return (picture("solution", caption, "u", frame, {"learned u (estimate)": u}, extra),)
    both = {"learned u (estimate)": u, label: lambda x: simulated}
    bands = (
        [picture("bracket", "The bracket that holds at every state.", "u", frame, ends)]
        if ends
        else []
    )
    return picture("solution", caption, "u", frame, both, count=count), *bands


def _inequality(question: Passage, e: float) -> tuple[str, str]:
    """The Lyapunov inequality in words, with e rounded down."""
    unit = 10.0 ** (math.floor(math.log10(e)) - 2)
    ahead = "E[w(X_1); X_1 has not stopped]"
    ahead = ahead if question.discount is ONE else f"discount(x) {ahead}"
    name = "Foster-Lyapunov inequality" if question.discount is ONE else "Lyapunov inequality"
    return (
        name,
        f"w >= 0 and {ahead} <= w(x) - {math.floor(e / unit * (1 - 1e-12)) * unit:.3g} wherever `until` is false",
    )


def _best_estimate(estimate: float, doubt: float, bracket: Bracket) -> float:
    """The middle of a bracket, if that is about as narrow as the estimate's own error."""
    if bracket.upper - bracket.lower < 4 * doubt:
        return (bracket.lower + bracket.upper) / 2
    return min(max(estimate, bracket.lower), bracket.upper)


def conclude(
    problem: Problem, v: Model | Witness, answer: FunctionAnswer, values: Floats, doubts: Floats
) -> Draft:
    """Seek the evidence for an estimate. `answer.function` is the learned u."""
    chain, question, work = problem.chain, problem.question, problem.work
    assert answer.function is not None
    found = None
    try:
        if work.settings.estimate:
            raise NotCertified(SKIPPED)
        if problem.frame.d > LARGEST_WITNESS:
            raise NotCertified(NO_COVER.format(d=problem.frame.d))
        found = evidence.gather(problem, v, values)
    except evidence.Trapped:
        raise
    except NotCertified as failure:
        answer = uncertified(answer, failure)
    answer = replace(
        answer, plots=_plots(problem, answer.function, found.closing if found else None)
    )
    if found is None:
        return Draft(answer)
    section = theorems.PassageSection(
        grade="statistical",
        domain=domain_of(chain),
        **{
            key: work.write(getattr(question, key))
            for key in ("until", "reward", "final", "discount")
        },
        at=[list(map(float, state)) for state in question.at],
        lyapunov=found.lyapunov,
        residuals=[item.record for item in found.residuals],
        simulations=evidence.simulations(problem, found.closing, values, doubts),
    )
    facts = found.facts + [
        (
            f"Paths from {chain.place(question.at[s.index])}",
            f"N = {s.blocks * evidence.BLOCK:,}, in intervals, of at most {s.steps:,} steps",
        )
        for s in section.simulations
    ]

    def finish(audit: Audit) -> tuple[FunctionAnswer, theorems.PassageSection]:
        brackets = theorems.derive(chain, question, section, audit)
        audit.premises.append(_inequality(question, -section.lyapunov.proof.bounds[0]))
        values = tuple(
            Value(_best_estimate(old.estimate or 0.0, doubt, b), b, old.at)
            for old, doubt, b in zip(answer.values, doubts.tolist(), brackets, strict=True)
        )
        result = replace(
            certified(answer, audit, work.settings), values=values, facts=(*answer.facts, *facts)
        )
        return result, section.model_copy(
            update={"values": [Interval(**vars(b)) for b in brackets]}
        )

    return Draft(replace(answer, plots=()), section, finish)


def _learned(problem: Problem) -> Draft:
    with runtime.share_of_time(0.3):
        solution, error, how = problem.learn()
        u = problem.solution(solution.model)
        values, doubts = _estimates(problem, u, error)
    pairs = zip(values.tolist(), problem.question.at, strict=True)
    answer = FunctionAnswer(
        grade="estimate",
        values=tuple(Value(value, at=state) for value, state in pairs),
        function=u,
        facts=(("Training", how),),
        estimates=(
            ("Root-mean-square residual in training, relative to the reward", f"{error:.2g}"),
        ),
    )
    return conclude(problem, solution.model, answer, values, doubts)


def draft(chain: Chain, question: Passage, work: Work) -> Draft:
    chain, work, obstacle = admitted(chain, question, work)
    problem = Problem(chain, question, work)
    try:
        return blamed(_learned(problem), obstacle)
    except NotCertified as failure:
        at = columns(chain, question.at)
        known = problem.solution(lambda x: np.full(x.shape[1], np.nan))(at).tolist()
        values = tuple(
            Value(None if math.isnan(v) else v, at=s)
            for v, s in zip(known, question.at, strict=True)
        )
        return Draft(uncertified(FunctionAnswer(grade="none", values=values), failure))
