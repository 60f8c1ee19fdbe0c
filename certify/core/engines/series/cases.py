"""Splits an expectation into cases, each with one continuous draw and no branch in its formulas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from certify.core import NotCertified
from certify.core.engines.series.densities import Density, Z, density
from certify.core.engines.series.ratios import collected
from certify.core.graph import (
    ONE,
    OPERATORS,
    ZERO,
    Form,
    Node,
    affine_form,
    apply,
    choose,
    combination,
    constant,
    mask,
    rational,
    reduced,
    rewritten,
    substitute,
    unguarded,
    unrolled,
    walk,
)
from certify.core.interval import above, below
from certify.core.model import Chain, Law, make_law

_MOST_NODES, _MOST_SPLITS, _MOST_ATOMS = 600, 400, 32  # limits on work


class Case(NamedTuple):
    """Adds E[weight v(target); each of `positive` > 0] at the states where `when` holds."""

    weight: Node
    target: Node
    positive: tuple[Node, ...] = ()
    when: Node = ONE


def _branching(op: str, *args: Node, data: Any = None) -> Node:
    """The node, with a kink written as a choice, and an entry of a table looked up."""
    if op == "lookup" and args[0].op == "const" and args[0].data in range(data.values.size):
        return constant(data.values.flat[int(args[0].data)])
    if kink := OPERATORS[op].kink:
        a, b, p, q = kink(*args)
        return choose(apply("lt", a, b), p, q)
    return reduced(op, *args, data=data)


def branched(root: Node, draws: int = 0) -> Node:
    """With every kink a choice, and every square of these inputs monotone on each of its sides."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "square" and node.uses & draws:
            return apply("pow", _branching("abs", *args), 2)
        return _branching(node.op, *args, data=node.data)

    return rewritten(unguarded(unrolled([root])), rule)[0]


def _first_comparison(roots: Sequence[Node]) -> Node | None:
    """One that has no other under it, and whose value is used."""
    for node in walk(roots, lambda node: node.op == "where"):
        if node.op == "where":
            return _first_comparison(node.args[:1])
        if node.is_comparison:
            return node
    return None


def _given(case: Case, node: Node, value: float) -> Case:
    weight, target = substitute(case[:2], {node: constant(value)}, _branching)
    return case._replace(weight=weight, target=target)


def _outcomes(case: Case, test: Node, draws: int) -> Iterator[Case]:
    """A comparison with a draw is a tie with probability 0, once it has been solved for it."""
    yes, no, gap = _given(case, test, 1), _given(case, test, 0), test.args[1] - test.args[0]
    if not test.uses & draws:
        yield yes._replace(when=case.when * test)
        yield no._replace(when=case.when * (1 - test))
        return
    yield (no if test.op == "eq" else yes)._replace(positive=(*case.positive, gap))
    yield no._replace(positive=(*case.positive, -gap))
    if test.op == "eq":  # kept, since only solving for the draw shows that this case is empty
        yield yes._replace(positive=(*case.positive, gap, -gap))


def _integrated(case: Case, z: Node, law: Law, draws: int) -> Case | None:
    """The case without a draw that is only compared with functions of the state."""
    own = [gap for gap in case.positive if gap.uses & z.uses]
    forms = [affine_form(gap) for gap in own]
    others = [atom for form in forms for atom in form if atom is not z]
    if mask(case[:2]) & z.uses or mask(others) & draws or not all(z in form for form in forms):
        return None
    low, high = ZERO, ONE
    for form in forms:
        slope = form.pop(z)
        share = law.distribution(combination({atom: -c / slope for atom, c in form.items()}))
        if slope > 0:
            low = share if low is ZERO else apply("max", low, share)
        else:
            high = share if high is ONE else apply("min", high, share)
    chance = branched(high - low if low is ZERO or high is ONE else apply("max", high - low, 0))
    rest = tuple(gap for gap in case.positive if gap not in own)
    return case._replace(weight=reduced("mul", case.weight, chance), positive=rest)


def _first_sum(roots: Sequence[Node], draws: list[Node]) -> tuple[Node, Form] | None:
    """An innermost node that is affine in all the draws."""
    forms = ((node, affine_form(node)) for node in walk(roots) if node.uses & draws[0].uses)
    return next(((node, form) for node, form in forms if all(z in form for z in draws)), None)


def _on_one_draw(case: Case, laws: dict[Node, Law]) -> tuple[Case, Density]:
    """The case in terms of Z, the one linear combination of the draws that it uses."""
    roots = [case.weight, case.target, *case.positive]
    used = [z for z in laws if mask(roots) & z.uses]
    direction = dict.fromkeys(used, Fraction(1)) if len(used) == 1 else {}
    while used and (found := _first_sum(roots, used)):
        node, form = found
        own = {z: form.pop(z) for z in used}
        scaled = {z: c / own[used[0]] for z, c in own.items()}
        if (direction := direction or scaled) != scaled:
            break
        roots = substitute(roots, {node: combination(form) + rational(own[used[0]]) * Z})
    weight, target, *positive = roots
    if mask([weight, target, *positive]) & mask(laws):
        raise NotCertified("the step uses two draws other than through one sum")
    summands = tuple((c, laws[z]) for z, c in direction.items())
    any_law = ((Fraction(1), make_law("uniform", (0, 1))),)
    return Case(weight, target, tuple(positive), case.when), density(summands or any_law)


def _split(case: Case, laws: dict[Node, Law]) -> list[Case] | None:
    """Cases that add up to this one and are nearer to having one draw and no branch."""
    used = mask([case.weight, case.target, *case.positive])
    drawn = {z: law for z, law in laws.items() if used & z.uses}
    for z, law in drawn.items():
        if law.discrete:
            few = law.high - law.low < _MOST_ATOMS or not law.integer or law.name == "choice"
            if not few or law.atoms is None or len(law.atoms) > _MOST_ATOMS:
                raise NotCertified(f"a draw of {law} has too many values")
            chances = {a: law.moments(a, a)[0] for a in law.atoms.tolist()}
            return [
                (part := _given(case, z, a))._replace(
                    weight=reduced(
                        "mul", apply("hull", below(p), above(p), data=(law, a)), part.weight
                    )
                )
                for a, p in chances.items()
            ]
    if test := _first_comparison([case.weight]) or _first_comparison([case.target]):
        return list(_outcomes(case, test, mask(laws)))
    found = (_integrated(case, z, law, mask(laws)) for z, law in drawn.items() if len(drawn) > 1)
    return next(([part] for part in found if part), None)


def cases(chain: Chain, weight: Node, moves: bool) -> list[tuple[Case, Density]]:
    """Of E[weight v(X')] if `moves`, and else of E[weight]. `weight` is a node in the state, the
    noise and the next state. Each operation must be defined wherever its value is used."""
    if any(noise.subset is not None for noise in chain.noise):
        raise NotCertified("draws without replacement have no high-order enclosure")
    if len(walk([weight, *chain.f])) > _MOST_NODES:
        raise NotCertified("the model is too large for a high-order enclosure")
    laws = {z: noise.law for z, noise in zip(chain.z, chain.noise, strict=True)}
    step = branched(collected(chain.f[0], chain.z), mask(laws))
    (weight,) = substitute([branched(weight)], {chain.next[0]: step}, _branching)
    stack, found = [Case(weight, step if moves else ZERO)], list[tuple[Case, Density]]()
    for _ in range(_MOST_SPLITS):
        if not (stack := [case for case in stack if case.weight is not ZERO]):
            return found
        if (parts := _split(case := stack.pop(), laws)) is None:
            found.append(_on_one_draw(case, laws))
        stack += parts or []
    raise NotCertified("the model has too many cases for a high-order enclosure")
