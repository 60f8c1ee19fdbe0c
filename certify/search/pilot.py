"""Forecasts what a sampled test would find, from as few draws as that takes."""

import numpy as np

from certify.core import Floats, Ints
from certify.core.engines import Draws, Integrand, Sampler, Tally
from certify.core.interval import Box
from certify.core.model import HUGE
from certify.search import tuning
from certify.simulation.tuning import TINY


def _state_error(sampler: Sampler, radius: Floats, z: Box) -> Floats:
    """The mean half-width of the enclosures, shared out among the bounded axes."""
    (rows, jump_slopes), value = sampler.rows(z), sampler.values(z)
    speed = np.minimum(np.maximum(-rows.low, rows.high)[:, 2:], HUGE).sum(axis=0)
    jump = np.minimum(rows.high[:, 1] - rows.low[:, 1], HUGE).sum(axis=0)
    moves = np.minimum(jump_slopes.high, HUGE).reshape(speed.shape) * radius + 1e-200 * radius
    share = (speed * radius + jump * (moves / (moves.sum(axis=0) + TINY))).mean(axis=-1)
    width = np.minimum(value.high - value.low, HUGE).sum(axis=0).mean(axis=-1) / 2
    return np.asarray(width * (share / (share.sum(axis=0) + TINY)))


def forecast(integrand: Integrand, cells: Box, levels: Ints, draws: Draws) -> tuple[Box, Floats]:
    """What 2^level maps would give for the expectations, and the rows of an `Assessment`.

    It stops once further draws would change little but the term due to the range, which is known.
    """
    planned, state_error = 1 << int(levels[0]), np.zeros(cells.low.shape)
    sampler = Sampler(integrand, cells, planned)
    tally = Tally(sampler.ranges, draws.risk / (2 * integrand.outputs))
    for z in sampler.noise(draws.generator()):
        if not tally.count:
            radius = (cells.high - cells.low)[integrand.centred, :, None] / 2
            few = z.columns(slice(tuning.MAPS_FOR_STATE_ERROR))
            state_error[integrand.centred] = _state_error(sampler, radius, few)
        tally.add(sampler.values(z))
        if tally.count >= min(tuning.FEWEST_PILOT_MAPS, planned):
            variance, span = tally.half_widths()
            span = span * (tally.count - 1) / (planned - 1)
            if (variance <= tuning.PILOT_STOP_RATIO * span).all():
                break
    noise_error, maps = (variance + span).max(axis=0).sum(axis=0), np.full(cells.size, planned)
    operations = (tally.count + tuning.TEST_COST * maps) * (len(integrand.pairs) + tuning.MAP_COST)
    means = sampler.with_tails(tally.widened(variance + span))
    return means, np.vstack([state_error, noise_error, operations, maps])
