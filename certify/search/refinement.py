"""The default guide to partitioning the noise, and its estimates of where a width comes from."""

import math
from functools import partial

import numpy as np

from certify.core import Bools, Floats, Ints
from certify.core.engines import BOXES_TYPE, Guide, Integrand, NoiseBoxes, integrate, slack
from certify.core.interval import Box, larger, smaller
from certify.core.model import HUGE
from certify.core.tape import compiled
from certify.search import tuning


@compiled(f"void({BOXES_TYPE}, UniTuple(f8, 3), i8[::1], b1[:,::1], f8[:,::1])")
def choose_splits(
    boxes: NoiseBoxes, tuned: tuple[float, ...], split: Ints, centred: Bools, totals: Floats
) -> None:
    """Take each output's narrower enclosure, share its half-width among the d + m coordinates of
    the state and the noise, and split the noise coordinate with the largest share if that pays.

    `totals` gains, for each cell, its d state errors, its noise error and its count of boxes.
    The constants are arguments because compiled code is cached with the globals that it reads.
    """
    low, high, cells, mass, spread, box_radius, cell_radius, tolerance = boxes
    split_ratio, flat_spread, fixed_jump_weight = tuned
    d, m = len(cell_radius), len(spread)
    stride = 2 + d + m
    radius, error, moves_jumps = np.empty(d + m), np.empty(d + m), np.empty(d + m)
    steep = np.empty(d + m)
    for i in range(len(cells)):
        cell, all_moves, jump_weight = cells[i], 1e-300, fixed_jump_weight
        for v in range(d + m):
            radius[v] = cell_radius[v, cell] if v < d else box_radius[v - d, i]
            error[v] = 0.0
            moves_jumps[v] = smaller(high[len(centred) * stride + v, i], HUGE) * radius[v]
            all_moves += moves_jumps[v]
            jump_weight = 1.0 if v >= d and moves_jumps[v] > 1e-200 else jump_weight
        for k in range(len(centred)):
            row = k * stride
            plain = smaller((high[row, i] - low[row, i]) / 2, HUGE)
            jump = smaller((high[row + 1, i] - low[row + 1, i]) / 2, HUGE)
            width, reach = jump, jump + 1e-300  # `reach` is the plain half-width to first order
            # Next to a pole in the state alone, its slope accounts for no more than the width.
            smooth = True
            for v in range(d, d + m):
                smooth &= larger(-low[row + 2 + v, i], high[row + 2 + v, i]) < HUGE
            for v in range(d + m):
                a, b = low[row + 2 + v, i], high[row + 2 + v, i]
                steep[v] = smaller(larger(-a, b), HUGE)
                if smooth and steep[v] == HUGE and radius[v] > 0:
                    steep[v] = smaller(plain / radius[v], HUGE)
                reach += steep[v] * radius[v]
                width += smaller((b - a) / 2, HUGE) * radius[v] if v < d else 0.0
            centred[k, i] = narrower = width + slack(low, high, row + 2 + d, spread, i) < plain
            scale = 1.0 if narrower else plain / reach
            for v in range(d + m):
                a, b = low[row + 2 + v, i], high[row + 2 + v, i]
                speed = smaller((b - a) / 2, HUGE) if narrower else steep[v]
                size = radius[v] * (flat_spread if narrower and v >= d else 1.0)
                from_jump = jump_weight * jump * (moves_jumps[v] / all_moves) if jump else 0.0
                error[v] += scale * (speed * size + from_jump)
        state_error, noise_error, worst = 0.0, 0.0, d
        for v in range(d):
            state_error += error[v]
        for v in range(d, d + m):
            noise_error += error[v]
            worst = v if error[v] > error[worst] else worst
        totals[d + 1, cell] += 1
        if mass[1, i] * noise_error > tolerance[cell] and noise_error > split_ratio * state_error:
            split[i] = worst - d
            continue
        for v in range(d):
            totals[v, cell] += mass[1, i] * error[v]
        exhausted = tolerance[cell] == math.inf  # then a higher level would not help
        totals[d, cell] = 0.0 if exhausted else totals[d, cell] + mass[1, i] * noise_error


def _advise(boxes: NoiseBoxes, totals: Floats | None = None) -> tuple[Ints, Bools]:
    (d, cells), (m, count) = boxes.cell_radius.shape, boxes.spread.shape
    split = np.full(count, -1)
    centred = np.empty(((len(boxes.low) - d - m) // (2 + d + m), count), dtype=np.bool_)
    ratio = tuning.SPLIT_RATIO_EACH * m if m > 1 else tuning.SPLIT_RATIO_ALONE
    tuned = ratio, tuning.FLAT_SPREAD, tuning.FIXED_JUMP_WEIGHT
    choose_splits(
        tuple(boxes), tuned, split, centred, np.zeros((d + 2, cells)) if totals is None else totals
    )
    return split, centred


GUIDE: Guide = _advise


def measure(integrand: Integrand, cells: Box, levels: Ints) -> tuple[Box, Floats]:
    """The expectations as the core encloses them under GUIDE, and the rows of an `Assessment`."""
    ranges, axes = integrand.coordinates(cells)[0], integrand.centred
    totals = np.zeros((len(ranges.low) + 2, cells.size))
    value, slopes, tails = integrate(integrand, cells, levels, partial(_advise, totals=totals))
    radius = ranges.high / 2 - ranges.low / 2
    state_error, (noise_error, boxes) = np.zeros(cells.low.shape), totals[-2:]
    from_tails = (tails.high - tails.low).sum(axis=0).clip(0, HUGE) * (radius > 0)
    from_slopes = np.abs(slopes.anchor).sum(axis=1) * radius
    errors = totals[:-2] + from_slopes + from_tails
    state_error[axes] = errors[: len(axes)]
    for pair, error in zip(integrand.products, errors[len(axes) :], strict=True):
        for i in pair:
            state_error[axes[i]] += error
    fixed = len(integrand.cells) + (integrand.batch.cost if integrand.batch else 0)
    operations = boxes * (len(integrand.pairs) + tuning.BOX_COST) + fixed
    return value, np.vstack([state_error, noise_error, operations, boxes])
