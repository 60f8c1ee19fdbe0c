"""A definition and its question tables to a `Case`. Both TOML and Python come through here."""

from __future__ import annotations

from typing import Any

from certify.case import formulas, states
from certify.case.case import Case
from certify.case.expressions import Names, evaluate
from certify.case.messages import located
from certify.case.opaque import Opaque, drawn
from certify.case.schema import (
    QUESTIONS,
    ConvergenceTable,
    DensityTable,
    FunctionTable,
    PassageTable,
    PoissonTable,
    Questions,
)
from certify.case.scope import Definition, Scope
from certify.case.simulator import Simulated, opaque_chain
from certify.case.tracing import condition, counting
from certify.core import InputError
from certify.core.graph import Node
from certify.core.graph import nodes as graph
from certify.core.model import Chain, Convergence, Density, Passage, Question
from certify.core.model.chain import Poisson


def _convergence(table: ConvergenceTable, scope: Scope, chain: Chain) -> Convergence:
    orders = tuple(sorted(set(table.orders)))
    if isinstance(chain, Opaque) and chain.Df is None:
        raise InputError(
            "[convergence] needs the step's local Lipschitz constant: return it after the next "
            'state, and give the Simulator returns=["Df"]'
        )
    if isinstance(chain, Opaque) and orders:
        raise InputError("[convergence] orders: a Simulator gets no polynomial bounds")
    with located("[convergence] start"):
        if table.start is not None:
            return Convergence(*states.start(table.start, scope), table.tolerance, orders)
        if not chain.bounded:
            raise InputError("this is required on an unbounded domain, where no bound is uniform")
    return Convergence(tolerance=table.tolerance, orders=orders)


def _places(key: str, table: FunctionTable, scope: Scope) -> dict[str, Any]:
    with located(f"[{key}] region"):
        region = None if table.region is None else states.region(table.region, scope)
    at = []
    for i, entries in enumerate(table.at):
        with located(f"[{key}] at entry {i + 1}"):
            at.append(states.point(entries, scope))
    return {"region": region, "at": tuple(at)}


def _formula(
    place: str, entry: Any, scope: Scope, noise: tuple[Node, ...] = (), extra: Names | None = None
) -> Node:
    """`noise` holds the inputs that the formula must not depend on, and `extra` further names."""
    with located(place):
        node = formulas.scalar(entry, {**scope.names, **(extra or {})}, scope)
        if node.uses & graph.mask(noise):
            raise InputError("this depends on the noise, but it must be a function of the state")
    return node


def _passage(table: PassageTable, scope: Scope, chain: Chain) -> Passage:
    until, final, discount = (
        _formula(f"[passage] {key}", getattr(table, key), scope, drawn(chain))
        for key in ("until", "final", "discount")
    )
    if discount.op == "const" and discount.data < 0:
        raise InputError(f"[passage] discount: this cannot be negative, but is {discount.data:g}")
    reward = _formula("[passage] reward", table.reward, scope)
    return Passage(condition(until), reward, final, discount, **_places("passage", table, scope))


def _poisson(table: PoissonTable, scope: Scope, chain: Chain) -> Poisson:
    reward = _formula("[poisson] reward", table.reward, scope)
    return Poisson(reward, **_places("poisson", table, scope))


def _density(table: DensityTable, scope: Scope, chain: Chain) -> Density:
    if isinstance(chain, Opaque):
        raise InputError("[density] needs a kernel or a traced step, so a Simulator cannot ask it")
    kernel = None
    if table.kernel is not None:
        following = {f"next_{name}": scope.inputs("next", name) for name in scope.shapes}
        if taken := sorted(following.keys() & scope.names.keys()):
            raise InputError(
                f"[density] kernel: {taken[0]!r} names the next state; rename the other"
            )
        kernel = _formula("[density] kernel", table.kernel, scope, chain.z, following)
    return Density(kernel, **_places("density", table, scope))


_BUILDERS: dict[str, Any] = dict(
    zip(QUESTIONS, (_convergence, _passage, _poisson, _density), strict=True)
)


def _traced_chain(definition: Definition, scope: Scope) -> Chain:
    scope.define("let", definition.let, lambda _, entry: evaluate(entry, scope.names))
    step = None if definition.step is None else formulas.step(definition.step, scope)
    return Chain(tuple(scope.axes), tuple(scope.noise), step)


def build(definition: Definition, asked: Questions) -> Case:
    tables = {key: table for key in QUESTIONS if (table := getattr(asked, key)) is not None}
    with counting():
        scope = Scope(definition)
        if isinstance(definition, Simulated):
            chain = opaque_chain(definition, scope)
        else:
            chain = _traced_chain(definition, scope)
        if not tables:
            listed = ", ".join(f"[{key}]" for key in QUESTIONS)
            raise InputError(f"the case asks no question; add one of {listed}")
        if chain.step is None and any(getattr(t, "kernel", None) is None for t in tables.values()):
            raise InputError("[step] is missing; only a [density] with a kernel can do without it")
        questions: dict[str, Question] = {
            key: _BUILDERS[key](table, scope, chain) for key, table in tables.items()
        }
    return Case(definition.title or "Markov chain", chain, questions)
