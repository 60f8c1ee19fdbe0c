"""A case with its right answers, and the random choices that the families share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from numpy.random import Generator

import certify
from benchmarks import families, known
from benchmarks.generated import Tables
from benchmarks.truths import Truth, near

T = TypeVar("T")


class Problem(NamedTuple):
    """`truths` maps paths into the JSON to what is known there. With a `model` from Python,
    `tables` holds the questions only."""

    tables: Tables
    truths: Mapping[str, Truth]
    model: certify.Sampler | None = None


Draw = Callable[[Generator], Problem]


def one_of(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def tolerance(rng: Generator) -> float:
    return one_of(rng, (0.25, 0.1, 0.05, 0.01))


def integers(top: float, **keys: Any) -> Tables:
    return {"range": (0, top), "integer": True, **keys}


def of_rates(family: Callable[[Generator], families.Specimen]) -> Draw:
    def draw(rng: Generator) -> Problem:
        specimen = family(rng)
        return Problem(specimen.tables, {"convergence": specimen.decay})

    return draw


def of_values(family: Callable[[Generator], known.Known]) -> Draw:
    def draw(rng: Generator) -> Problem:
        tables, values = family(rng)
        return Problem(tables, {path: near(value) for path, value in values.items()})

    return draw
