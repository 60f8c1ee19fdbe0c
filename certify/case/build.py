"""A definition and its question tables to a `Case`. Both TOML and Python come through here."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from certify.case import formulas
from certify.case.case import Case
from certify.case.events import WithEvents, event_chain
from certify.case.invalid import refuse_invalid
from certify.case.keys import Keys
from certify.case.messages import located
from certify.case.sampler import WithSampler, sampler_chain
from certify.case.schema import Tables
from certify.case.scope import Definition, Scope
from certify.case.simulator import Simulated, opaque_chain
from certify.case.tracing import counting
from certify.core import InputError
from certify.core.model import Chain


def _traced_chain(definition: Definition, scope: Scope) -> Chain:
    step = None if definition.step is None else formulas.step(definition.step, scope)
    return Chain(tuple(scope.axes), tuple(scope.noise), step)


def build(definition: Definition, asked: Tables, names: Collection[str]) -> Case:
    """`asked` has an attribute for each question of `names`, which is None unless it is asked."""
    tables: dict[str, Keys] = {name: keys for name in names if (keys := getattr(asked, name))}
    with counting():
        scope = Scope(definition)
        if isinstance(definition, Simulated):
            chain = opaque_chain(definition, scope)
        elif isinstance(definition, WithEvents):
            chain = event_chain(definition, scope)
        elif isinstance(definition, WithSampler):
            chain = sampler_chain(definition, scope)
        else:
            chain = _traced_chain(definition, scope)
        if not tables:
            listed = ", ".join(f"[{key}]" for key in names)
            raise InputError(f"the case asks no question; add one of {listed}")
        questions = {}
        for name, keys in tables.items():
            if chain.step is None and keys.needs_step:
                raise InputError(f"[step] is missing, and [{name}] cannot do without it")
            with located(f"[{name}]", separator=" "):
                questions[name] = keys.build(scope, chain)
        refuse_invalid(chain, scope, questions.values())
    shapes = {name: np.shape(scope.names[name]) for name in definition.data}
    title = definition.title or "Markov chain"
    return Case(title, chain, questions, shapes=shapes, notes=definition.notes)
