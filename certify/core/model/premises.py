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
    jumps,
    mask,
    tested,
    total,
    walk,
)
from certify.core.model.chain import Chain
from certify.core.model.events import events
from certify.core.model.extremum import Maximiser, enclosure
from certify.core.model.support import Support

_BELOW_ZERO = -5e-324
_CLEARLY_OUTSIDE = 2.0**-24  # of a range's size; a step that goes less far out may be rounding

Premise = tuple[str, str]  # what holds, and how it was proved


class NotInvariant(NotCertified):
    """The step may leave the domain, though no state was found from which it clearly does."""


def support_of(chain: Chain) -> Support:
    return Support(chain.axes, chain.noise)


def _counterexample(node: Node, support: Support, most: float) -> tuple[Floats, float] | None:
    """None if node <= most is proved; otherwise the worst point found, and a value there."""
    found = Maximiser(node, support)(support.whole, goal=most)
    return None if found.upper[0] <= most else (found.point[:, 0], float(found.attained[0]))


def integers(roots: Sequence[Node], support: Support) -> set[Node]:
    """The nodes that take only integer values."""
    flags = [axis.integer for axis in support.axes] + [n.law.integer for n in support.noise]
    found = {node for node, flag in zip(support.inputs, flags, strict=True) if flag}
    for node in walk(roots):
        if node.op == "const":
            whole = node.data.is_integer()
        elif node.op == "lookup":
            whole = node.data.integer
        else:
            kind = OPERATORS[node.op].integer if node.args else "never"
            whole = kind == "always" or (kind == "closed" and found.issuperset(node.args))
        if whole:
            found.add(node)
    return found


def _almost_never_zero(node: Node, support: Support) -> bool:
    """True for products of nonconstant affine functions of continuous noise."""
    if node.args and OPERATORS[node.op].product:
        return all(_almost_never_zero(arg, support) for arg in node.args)
    continuous = {z for z, n in zip(support.z, support.noise, strict=True) if not n.law.discrete}
    form = affine_form(node)
    return bool(form) and all(atom is ONE or atom in continuous for atom in form)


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


def defined(chain: Chain, support: Support, roots: Sequence[Node], active: Node = ONE) -> str:
    """Prove that at every active state, every operation is almost surely within its domain."""
    whole = integers(roots, support)
    duties: list[tuple[Node, float, str]] = []
    for node, guard in _guards(roots, active).items():
        rule = OPERATORS[node.op].domain if node.args else None
        if rule is None:
            continue
        arg, domain = rule(node, *node.args)
        strict = domain in ("nonzero", "positive")
        if strict and _almost_never_zero(arg, support):
            strict, domain = False, "nonnegative" if domain == "positive" else domain
        if domain == "index":
            if arg not in whole:
                raise NotCertified("an index is not always an integer")
            excess, what = (
                apply("max", -arg, arg - (node.data.values.size - 1)),
                "an index may be out of range",
            )
        elif domain == "nonzero":
            excess, what = -abs(arg), "a denominator may be 0 (a pole)"
        elif node.op == "pick":
            excess, what = -arg, "a rate or a probability may be negative"
        else:
            excess, what = -arg, f"the argument of `{node.op}` may leave its domain"
        duties.append((choose(guard, excess, ZERO - 1), _BELOW_ZERO if strict else 0.0, what))
    plain = enclosure([excess for excess, _, _ in duties], support).high
    for (excess, most, what), upper in zip(duties, plain, strict=True):
        if upper > most and (found := _counterexample(excess, support, most)):
            place = chain.place(found[0][: len(chain.axes)])
            raise NotCertified(f"the model is not proved to be defined: {what} near {place}")
    return "every denominator, root, logarithm and index is enclosed within its domain"


def invariant(chain: Chain, active: Node = ONE) -> str:
    """Prove that a step from an active state stays in the domain."""
    support = support_of(chain)
    plain, whole = enclosure(chain.f, support), integers(chain.f, support)
    for i, (axis, f) in enumerate(zip(chain.axes, chain.f, strict=True)):
        if axis.integer and f not in whole:
            raise NotCertified(f"the next value of {axis.name} is not proved to be an integer")
        for sign, end, reach in ((1, axis.high, plain.high[i]), (-1, -axis.low, -plain.low[i])):
            if reach <= end:
                continue
            found = _counterexample(choose(active, sign * f, ZERO + end), support, end)
            if found is None:
                continue
            state, value = found[0][: len(chain.axes)], found[1]
            possible = all(noise.subset is None for noise in chain.noise)
            if possible and value > end + _CLEARLY_OUTSIDE * sizes(chain)[i]:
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


def continuous(chain: Chain) -> str:
    """Prove that, for each value of the noise, the step is continuous in the state."""
    state, seen = mask(chain.x), set(chain.f)
    suspects = []
    for node in reversed(walk(chain.f)):
        if node in seen and node.uses & state:
            if jumps(node):
                suspects.append(node)
            seen.update(node.args[1:] if node.op == "where" and _meets_itself(node) else node.args)
    values = enclosure(suspects, support_of(chain))
    for node, low, high in zip(suspects, *values, strict=True):
        if low < high:
            kind = {"floor": "`floor`", "lookup": "an index"}.get(node.op, "a comparison")
            raise NotCertified(
                f"the step is not proved to be continuous: {kind} depends on the state, "
                "and such a step can jump"
            )
    return "no comparison, `floor` or index in the step can make it jump as the state moves"


def nonnegative(node: Node, support: Support, name: str, active: Node = ONE) -> str:
    if _counterexample(choose(active, -node, ZERO), support, 0.0) is not None:
        raise NotCertified(f"{name} is not proved to be nonnegative")
    return "an enclosure over the whole domain"
