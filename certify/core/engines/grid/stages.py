"""A step as a sequence of stages, each with fewer draws.

max(w + S - A, 0) is y = w + S and then max(y - A, 0). The draws are independent, so P = P_1 P_2,
and two inequalities in one draw each take the place of one in two draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from certify.core import NotCertified
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    affine_form,
    apply,
    combination,
    conditions,
    is_linear,
    mask,
    rational,
    substitute,
    total,
    unguarded,
    variable,
    walk,
)
from certify.core.model import Axis, Chain, enclosure, integers, premises, support_of


def _cut(step: Sequence[Node], z: Node) -> tuple[list[Node], list[Node]]:
    """The largest parts of the step that do not use z, and the step as a function of z and of
    states that stand for those parts."""
    parts: dict[Node, Node] = {}
    new: dict[Node, Node] = {z: z}
    logical = conditions(walk(step))

    def rebuilt(node: Node) -> Node:
        if node.uses & z.uses:
            return new[node]
        if not node.uses:
            return node
        state = parts.setdefault(node, variable("state", len(parts)))
        return apply("lt", ZERO, state) if node in logical else state  # still seen to jump

    drawn = [n for n in walk(step, lambda n: not n.uses & z.uses) if n.uses & z.uses and n.args]
    needed = {*step, *(arg for node in drawn if not is_linear(node) for arg in node.args)}
    for node in drawn:
        if not is_linear(node):
            new[node] = apply(node.op, *map(rebuilt, node.args), data=node.data)
        elif node in needed:
            form = affine_form(node)
            early = {a: w for a, w in form.items() if a is not ONE and not a.uses & z.uses}
            late = (rational(w) * rebuilt(a) for a, w in form.items() if a not in early)
            new[node] = rebuilt(combination(early)) + total(late)
    last = list(map(rebuilt, step))
    # A part takes the place of the first coordinate that uses it, so that axes keep their role.
    order = sorted(parts, key=lambda p: [not f.uses & parts[p].uses for f in last])
    places = {parts[part]: variable("state", i) for i, part in enumerate(order)}
    return order, substitute(last, places)


def _split(chain: Chain, z: Node) -> tuple[Chain, Chain]:
    parts, last = _cut(unguarded(chain.f), z)
    if len(parts) != len(chain.axes):
        raise NotCertified("a stage must have as many coordinates as the state")
    support = support_of(chain)
    (low, high), whole = enclosure(parts, support), integers(parts, support)
    axes = tuple(
        Axis(f"y[{i}]", float(low[i]), float(high[i]), part in whole)
        for i, part in enumerate(parts)
    )
    return replace(chain, step=tuple(parts)), Chain(axes, chain.noise, tuple(last))


def stages(chain: Chain, late: Sequence[int], reward: Node) -> list[Chain]:
    """Each draw of `late`, the last first, gets a stage of its own. A stage's axes hold every
    result of the stage before, and the last gives the chain's next state. The reward's draws stay
    in the first stage."""
    found = [chain]
    for j in late:
        premises.in_steps(chain, "an event cannot be taken in stages")
        if j >= len(chain.z) or chain.noise[j].subset is not None or reward.uses & chain.z[j].uses:
            raise NotCertified("that draw cannot have a stage of its own")
        if not mask(found[0].f) & chain.z[j].uses:
            raise NotCertified("a stage has no draw")
        found[:1] = _split(found[0], chain.z[j])
    for stage in found if late else ():
        premises.defined(stage, support_of(stage), stage.f)
    return found
