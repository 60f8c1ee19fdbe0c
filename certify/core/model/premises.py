"""The premises of the theorems: the model is defined, keeps to its domain, and is continuous."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certify.core import Escapes, Floats, NegativeRate, NotCertified
from certify.core.graph import (
    ONE,
    OPERATORS,
    ZERO,
    Node,
    affine_form,
    apply,
    choose,
    direction,
    fold,
    jumps,
    mask,
    restriction,
    tested,
    total,
    unguarded,
    walk,
)
from certify.core.model.chain import Chain
from certify.core.model.events import events
from certify.core.model.extremum import MOST_BOXES, Maximiser, enclosure
from certify.core.model.refutation import LIMITS, Fact, impossible
from certify.core.model.support import Support, integers

BELOW_ZERO = -5e-324
_FIRST_BOXES = 200  # of branch and bound, before cases are tried; any value is sound
_CLEARLY_OUTSIDE = 2.0**-24  # of a range's size; a step that goes less far out may be rounding
_BOXES_FOR_ROUNDING = 2000  # spent on such a step, since a slightly larger domain will do

Premise = tuple[str, str]  # what holds, and how it was proved
Duty = tuple[
    Node, float, str
]  # an excess, the most that it may be, and what it means if it is more


class NotInvariant(NotCertified):
    """The step may leave the domain, though no state was found from which it clearly does."""


def support_of(chain: Chain) -> Support:
    return Support(chain.axes, chain.noise)


def _counterexample(
    node: Node,
    support: Support,
    most: float,
    ties: bool = True,
    strict: bool = False,
    boxes: int = MOST_BOXES,
) -> tuple[Floats, float] | None:
    """None if node <= most is proved; otherwise the worst point found, and a value there.
    With `strict`, `most` is `BELOW_ZERO` and node < 0 will do. `ties` is that of `impossible`."""
    maximiser = Maximiser(node, support)
    if maximiser(support.whole, most, _FIRST_BOXES).upper[0] <= most:
        return None
    opposite = Fact(-node) if strict else Fact(most - node, strict=True)
    if impossible([opposite], support, ties):
        return None
    found = maximiser(support.whole, most, boxes)
    return None if found.upper[0] <= most else (found.point[:, 0], float(found.attained[0]))


def _factors(node: Node, support: Support) -> list[Node]:
    """Wherever it is defined, the node is 0 only if one of these is, or if the noise lies in a set
    of probability 0 that is the same for all states."""
    found, seen, stack, continuous = [], set(), [node], support.continuous
    while stack:
        if (node := stack.pop()) in seen or 0 in LIMITS.get(node.op, ()):
            continue
        seen.add(node)
        if node.args and OPERATORS[node.op].product:
            stack += node.args[:1] if node.op in ("div", "pow") else node.args
        elif node.op == "neg" or (node.args and OPERATORS[node.op].guard):
            stack += node.args[:1]
        elif not (form := affine_form(node)) or any(
            atom is not ONE and atom not in continuous for atom in form
        ):
            found.append(node)
    return found


def _zero_excess(node: Node, support: Support) -> Node:
    """Below 0 only where the node is almost surely not 0."""
    return fold("max", (-abs(factor) for factor in _factors(node, support)), -ONE)


def _guards(roots: Sequence[Node], active: Node) -> dict[Node, Node]:
    """For each node, a condition that holds wherever its value matters."""
    guards = dict.fromkeys(roots, active)
    for node in reversed(walk(roots)):
        guard = guards[node]
        wanted = [guard] * len(node.args)
        if node.op == "where":
            wanted[1:] = apply("min", guard, node.args[0]), apply("min", guard, 1 - node.args[0])
        for arg, condition in zip(node.args, wanted, strict=True):
            known = guards.get(arg, condition)
            guards[arg] = active if active in (known, condition) else apply("max", known, condition)
    return guards


def duties(roots: Sequence[Node], support: Support, active: Node = ONE) -> list[Duty]:
    """If each excess is at most its bound, then at every active state, every operation whose value
    is used is almost surely within its domain."""
    whole = integers(roots, support)
    found: list[Duty] = []
    for node, guard in _guards(roots, active).items():
        if (restricted := restriction(node)) is None:
            continue
        arg, domain = restricted
        what = f"the argument of `{node.op}` may leave its domain"
        if node.op == "pick":
            what = "a rate or a probability may be negative"
        if OPERATORS[node.op].guard:
            what = "the arguments of a law may be invalid"
        if node.op == "poisson":  # its quantile at 1 is infinite
            found.append((choose(guard, node.args[0] - 1, ZERO - 1), 0.0, what))
            found.append(
                (choose(guard, _zero_excess(node.args[0] - 1, support), ZERO - 1), BELOW_ZERO, what)
            )
        if domain == "index":
            if arg not in whole:
                raise NotCertified("an index is not always an integer")
            what = "an index may be out of range"
            limits = [(apply("max", -arg, arg - (node.data.values.size - 1)), 0.0)]
        elif domain == "nonzero":
            what = "a denominator may be 0 (a pole)"
            limits = [(_zero_excess(arg, support), BELOW_ZERO)]
        elif domain == "nonnegative":
            limits = [(-arg, 0.0)]
        elif _factors(arg, support) == [arg]:
            limits = [(-arg, BELOW_ZERO)]
        else:
            limits = [(-arg, 0.0), (_zero_excess(arg, support), BELOW_ZERO)]
        found += [(choose(guard, excess, ZERO - 1), most, what) for excess, most in limits]
    return found


def defined(chain: Chain, support: Support, roots: Sequence[Node], active: Node = ONE) -> str:
    """Prove that at every active state, every operation is almost surely within its domain."""
    wanted = list(dict.fromkeys(duties(roots, support, active)))
    plain = enclosure([excess for excess, _, _ in wanted], support).high
    for (excess, most, what), upper in zip(wanted, plain, strict=True):
        if upper > most and (
            found := _counterexample(excess, support, most, strict=most == BELOW_ZERO)
        ):
            place = chain.place(found[0][: len(chain.axes)])
            raise NotCertified(f"the model is not proved to be defined: {what} near {place}")
    return "every denominator, root, logarithm and index is enclosed within its domain"


def invariant(chain: Chain, active: Node = ONE) -> str:
    """Prove that a step from an active state stays in the domain."""
    support = support_of(chain)
    step = unguarded(chain.f)
    plain, whole = enclosure(step, support), integers(step, support)
    for i, (axis, f) in enumerate(zip(chain.axes, step, strict=True)):
        if axis.integer and f not in whole:
            raise NotCertified(f"the next value of {axis.name} is not proved to be an integer")
        for sign, end, reach in ((1, axis.high, plain.high[i]), (-1, -axis.low, -plain.low[i])):
            if reach <= end:
                continue
            clearly = end + _CLEARLY_OUTSIDE * sizes(chain)[i]
            boxes = MOST_BOXES if reach > clearly else _BOXES_FOR_ROUNDING
            reached = choose(active, sign * f, ZERO + end)
            found = _counterexample(reached, support, end, ties=False, boxes=boxes)
            if found is None:
                continue
            state, value = found[0][: len(chain.axes)], found[1]
            possible = all(noise.subset is None for noise in chain.noise)
            if possible and value > clearly:
                raise Escapes(chain.escape(i, state, sign * value))
            raise NotInvariant(
                f"the domain is not proved to be invariant: near {chain.place(state)}, a step may "
                f"take {axis.name} past {sign * end:g}"
            )
    return "an enclosure of the step, over every state and the noise's whole support"


def sizes(chain: Chain) -> Floats:
    """For each coordinate, its largest finite end, or else 1."""
    ends = np.abs([chain.low, chain.high])
    size = np.where(np.isfinite(ends), ends, 0).max(axis=0)
    return np.where(size > 0, size, 1.0)


def in_steps(chain: Chain, reason: str) -> None:
    """For a theorem that holds in discrete time only."""
    if chain.speed is not None:
        raise NotCertified(reason)


def _closed_events(chain: Chain, terms: Sequence[Node], active: Node) -> list[Premise]:
    """Each event is a step without noise, which is taken where its rate is positive."""
    support, listed = support_of(chain), events(chain)
    rates = [event.rate for event in listed]
    try:
        how = defined(chain, support, [apply("pick", *chain.z, *rates), *terms], active)
    except NotCertified:
        rounding = _CLEARLY_OUTSIDE * total(map(abs, rates))
        for k, rate in enumerate(rates, 1):
            found = _counterexample(choose(active, -rate - rounding, ZERO), support, 0.0)
            if found and found[1] > 0:
                place = chain.place(found[0][: len(chain.axes)])
                raise NegativeRate(f"[events] event {k} has a negative rate at {place}") from None
        raise
    defined(chain, support, [1 / total(rates)], active)
    for event in listed:
        happens = apply("min", active, event.happens)
        defined(chain, support, event.after, happens)
        invariant(replace(chain, step=event.after), happens)
    return [
        ("The model is defined", how),
        ("No rate is negative", "an enclosure over the whole domain"),
        ("The domain is invariant", "an enclosure of each event, wherever its rate is positive"),
    ]


def closed(chain: Chain, terms: Sequence[Node] = (), active: Node = ONE) -> list[Premise]:
    """What every theorem needs: from an active state, the step and the question's terms are
    defined, and the step stays in the domain."""
    if chain.speed is not None:
        return _closed_events(chain, terms, active)
    return [
        ("The model is defined", defined(chain, support_of(chain), [*chain.f, *terms], active)),
        ("The domain is invariant", invariant(chain, active)),
    ]


def _meets_itself(node: Node) -> bool:
    """Whether the two branches of a `where` are equal on the surface that separates them."""
    condition, yes, no = node.args
    if not condition.is_inequality:
        return False
    return direction(yes - no) in (direction(tested(condition)), direction(-tested(condition)))


def continuous(chain: Chain, moving: Sequence[Node] | None = None) -> str:
    """Prove that, for each value of the noise, the step is continuous in the state, or in the
    coordinates that are `moving`."""
    state, seen = mask(chain.x if moving is None else moving), set(chain.f)
    suspects = []
    for node in reversed(walk(chain.f)):
        if node in seen and node.uses & state:
            if jumps(node):
                suspects.append(node)
            seen.update(node.args[1:] if node.op == "where" and _meets_itself(node) else node.args)
    values = enclosure(suspects, support_of(chain))
    for node, low, high in zip(suspects, *values, strict=True):
        if low < high:
            kind = {"lookup": "an index"}.get(node.op, f"`{node.op}`")
            kind = "a comparison" if node.is_comparison else kind
            raise NotCertified(
                f"the step is not proved to be continuous: {kind} depends on the state, "
                "and such a step can jump"
            )
    return "no comparison, `floor` or index in the step can make it jump as the state moves"


def nonzero(node: Node, support: Support, active: Node = ONE) -> bool:
    """True only if, at each active state, the node is almost surely not 0 where it is defined."""
    excess = choose(active, _zero_excess(node, support), ZERO - 1)
    first = Maximiser(excess, support)(support.whole, BELOW_ZERO, _FIRST_BOXES)
    return bool(first.upper[0] < 0) or impossible([Fact(-excess)], support)


def nonnegative(node: Node, support: Support, name: str, active: Node = ONE) -> str:
    if _counterexample(choose(active, -node, ZERO), support, 0.0) is not None:
        raise NotCertified(f"{name} is not proved to be nonnegative")
    return "an enclosure over the whole domain"
