"""The families, and the order of their cases.

A case is named by its family and its number there, and is drawn from a seed made of those two
alone. To add families or cases, append a round: no earlier case then changes its place.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from benchmarks import families, known
from benchmarks.generated import Tables
from benchmarks.soundness import finite, formulas, lines, samplers, spaces
from benchmarks.soundness.problem import Draw, Problem, of_rates, of_values

_LOW: Tables = {"effort": 0.1}
_LEAST = {"effort": 0.02}  # for chains on which the search fails, and spends its whole budget
_CELLS = _LOW | {"learner": "spline"}
_SAMPLED = _LOW | {"grade": "statistical"}
_PAPER = _LOW | {"method": "paper", "paper_width": 32, "paper_depth": 1}


class Family(NamedTuple):
    """It is `linear` if, for each draw of the noise, its step is affine in the state."""

    draw: Draw
    model: Literal["steps", "moving law", "events", "sampler", "kernel"]
    tuning: Tables = _LOW
    linear: bool = False


def _linear(draw: Draw, tuning: Tables = _LOW) -> Family:
    return Family(draw, "steps", tuning, linear=True)


FAMILIES = {
    "table": Family(finite.table, "moving law"),
    "periodic": Family(finite.periodic, "moving law", _LEAST),
    "two_classes": Family(finite.two_classes, "moving law", _LEAST),
    "wright_fisher": Family(finite.wright_fisher, "moving law"),
    "inventory": Family(finite.inventory, "steps"),
    "inventory_sampled": Family(
        partial(finite.inventory, questions=["poisson"]), "steps", _SAMPLED
    ),
    "epidemic": Family(finite.epidemic, "events"),
    "tandem": Family(finite.tandem, "events"),
    "many_servers": Family(finite.many_servers, "events"),
    "rare_overflow": Family(finite.rare_overflow, "steps"),
    "ties": Family(finite.ties, "steps"),
    "exits": Family(lines.exits, "steps"),
    "exits_moving": Family(partial(lines.exits, moving=True), "moving law"),
    "exits_cells": Family(partial(lines.exits, law=False), "steps", _CELLS),
    "exits_sampled": Family(lines.exits, "steps", _SAMPLED),
    "averages": Family(lines.averages, "steps"),
    "averages_moving": Family(partial(lines.averages, moving=True), "moving law"),
    "averages_cells": Family(lines.averages, "steps", _CELLS),
    "averages_sampled": Family(lines.averages, "steps", _SAMPLED),
    "densities": Family(lines.densities, "steps"),
    "mixing": Family(lines.mixing, "steps"),
    "mixing_moving": Family(partial(lines.mixing, moving=True), "moving law"),
    "rates": Family(lines.rates, "steps"),
    "rates_sampled": Family(lines.rates, "steps", _SAMPLED),
    "two_wells": Family(partial(lines.rates, wells=True), "steps"),
    "langevin": Family(lines.langevin, "sampler"),
    "ridges": Family(spaces.ridges, "steps"),
    "ridges_mixing": Family(partial(spaces.ridges, question="mixing"), "steps"),
    "escape": Family(spaces.escape, "steps"),
    "escape_cells": Family(
        partial(spaces.escape, sizes=(2,), slabs=False), "steps", _CELLS | {"effort": 1}
    ),
    "regimes": Family(spaces.regimes, "moving law"),
    "cube": Family(spaces.cube, "steps"),
    "curie_weiss": Family(spaces.curie_weiss, "steps"),
    "contacts": Family(spaces.contacts, "events"),
    "least_squares": _linear(spaces.least_squares),
    "normal_gibbs": Family(spaces.normal_gibbs, "moving law", linear=True),
    "metropolis": Family(samplers.metropolis, "sampler"),
    "hamiltonian": Family(samplers.hamiltonian, "sampler"),
    "independence": Family(samplers.independence, "sampler"),
    "hidden_mode": Family(samplers.hidden_mode, "sampler", _LEAST),
    "improper": Family(samplers.improper, "sampler", _LEAST),
    "sticky_langevin": Family(samplers.sticky_langevin, "sampler", _LEAST),
    "splitting": Family(formulas.splitting, "moving law", linear=True),
    "splitting_sampled": Family(formulas.splitting, "moving law", _SAMPLED, linear=True),
    "ruin": _linear(formulas.ruin),
    "resets": Family(formulas.resets, "steps"),
    "kernels": Family(formulas.kernels, "kernel"),
    "collapses": Family(formulas.collapses, "events", linear=True),
    "unstable": Family(formulas.unstable, "steps", _LEAST),
    "critical_queue": Family(formulas.critical_queue, "steps", _LEAST),
    "singular": Family(formulas.singular, "steps", _LEAST),
    "alternating": Family(formulas.alternating, "steps", _LEAST),
    "affine": _linear(of_rates(families.affine)),
    "random_slope": _linear(of_rates(families.random_slope)),
    "random_slope_sampled": _linear(of_rates(families.random_slope), _SAMPLED),
    "rare_expansion": _linear(of_rates(families.rare_expansion)),
    "gaussian": _linear(of_rates(families.gaussian)),
    "non_normal": _linear(of_rates(families.non_normal)),
    "monotone": Family(of_rates(families.monotone), "steps"),
    "lindley": Family(of_rates(families.lindley), "steps"),
    "triangular": Family(of_rates(families.triangular), "steps"),
    "triangular_cells": Family(of_rates(families.triangular), "steps", _LOW | {"norm": "l1"}),
    "slow_square": _linear(of_values(known.slow_square)),
    "pareto_autoregression": _linear(of_values(known.pareto_autoregression)),
    "rare_shock": _linear(of_values(known.rare_shock)),
    "garch": _linear(of_values(known.garch)),
    "gamblers_ruin": _linear(of_values(known.gamblers_ruin)),
    "pareto_claims": _linear(of_values(known.pareto_claims)),
    "normal_density": _linear(of_values(known.normal_density)),
    "mm1_queue": Family(of_values(known.mm1_queue), "steps"),
    "pareto_queue": Family(of_values(known.pareto_queue), "steps"),
    "busy_period": Family(of_values(known.busy_period), "steps"),
    "birth_and_death": Family(of_values(known.birth_and_death), "steps"),
    "spherical": Family(samplers.spherical, "sampler"),
    "monotone_paper": Family(of_rates(families.monotone), "steps", _PAPER),
}

# The cases of each family in each round. The cheaper a family, the more it has.
ROUNDS = (
    {
        "table": 60, "wright_fisher": 50, "inventory": 50, "epidemic": 60, "tandem": 50,
        "rare_overflow": 40, "ties": 50, "birth_and_death": 15, "two_classes": 30, "periodic": 20,
        "gamblers_ruin": 15, "exits": 140, "exits_moving": 25, "exits_cells": 60,
        "exits_sampled": 12, "averages": 60, "averages_moving": 30, "averages_cells": 30,
        "averages_sampled": 25, "densities": 50, "inventory_sampled": 20, "many_servers": 25,
        "mixing": 40, "mixing_moving": 30, "rates": 55, "rates_sampled": 20, "two_wells": 25,
        "langevin": 35, "monotone": 35, "lindley": 10, "triangular": 15, "triangular_cells": 10,
        "ridges": 40, "ridges_mixing": 15, "escape": 12, "escape_cells": 3, "regimes": 5,
        "cube": 48, "curie_weiss": 45, "contacts": 30, "metropolis": 115, "hamiltonian": 20,
        "independence": 40, "hidden_mode": 20, "improper": 25, "sticky_langevin": 10, "resets": 6,
        "kernels": 30, "unstable": 15, "critical_queue": 12, "singular": 8, "alternating": 8,
        "mm1_queue": 15, "pareto_queue": 6, "busy_period": 15, "least_squares": 30,
        "normal_gibbs": 25, "splitting": 20, "splitting_sampled": 15, "ruin": 15, "collapses": 20,
        "affine": 15, "random_slope": 15, "random_slope_sampled": 10, "rare_expansion": 20,
        "gaussian": 10, "non_normal": 15, "slow_square": 5, "pareto_autoregression": 10,
        "rare_shock": 10, "garch": 8, "pareto_claims": 12, "normal_density": 10,
    },
    {"spherical": 35, "monotone_paper": 15},
)  # fmt: skip
SIZE = sum(sum(counts.values()) for counts in ROUNDS)


class Name(NamedTuple):
    family: str
    number: int

    def __str__(self) -> str:
        return f"{self.family}-{self.number}"


def names() -> Iterator[Name]:
    """A round starts with one case of each family, and spreads the others evenly. After the last,
    the rounds repeat for ever, with new cases."""
    dealt = Counter[str]()
    for counts in itertools.cycle(ROUNDS):
        places = [(k / count, family) for family, count in counts.items() for k in range(count)]
        for _, family in sorted(places):
            yield Name(family, dealt[family])
            dealt[family] += 1


def draw(name: Name) -> tuple[Problem, int]:
    """The problem, and the seed of its run."""
    rng = np.random.default_rng([name.number, *name.family.encode()])
    return FAMILIES[name.family].draw(rng), int(rng.integers(2**31))
