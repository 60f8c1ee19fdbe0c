"""The tuning constants of simulation, by topic. None of them can make a certificate false.

A budget counts operations: instructions of a tape, each run for one step of one path.
docs/estimates.md states the thresholds that decide whether an estimate is printed.
"""

# --- Guards ---

# TINY keeps a divisor from being 0. Beyond HUGE a number counts as overflowed, which leaves room to
# square it. Lengths of states are padded by LEAST_LENGTH, for a coordinate that never moves.
TINY, HUGE, LEAST_LENGTH = 1e-300, 1e100, 1e-12
# The relative difference that rounding may explain. No estimate claims a smaller error.
RESOLUTION = 1e-9

# --- Steps (stepper.py) ---

# The numbers in a block of steps, so that it stays in the processor's cache.
NUMBERS_AT_ONCE = 1 << 18
# Minima and maxima looked through to see that a step clips itself, which saves clipping it again.
CLIP_DEPTH = 3
# The operations that take as long as one random draw, and as one step of a black-box simulator.
DRAW_COST, SIMULATOR_COST = 10, 600
# An end of the domain absorbs if none of so many steps from it leaves it.
END_STEPS = 1024
# A state beside an end is this share of a frame's width from it, and at least this share of the
# end's own size, which keeps it clear of rounding.
BESIDE_END = 1e-12

# --- The pilot run (pilot.py) ---

# Its paths; their first length, which then doubles; the states kept from each; and its budget.
PILOT_PATHS, PILOT_STEPS, PILOT_KEPT, PILOT_BUDGET = 256, 32, 128, 2e9
# Paths have settled when a doubling changes their spread by less than the share SETTLED_CHANGE, and
# their median by less than MEDIAN_ROOM times as much. Smaller changes are noise on so few paths.
SETTLED_CHANGE, MEDIAN_ROOM = 0.1, 1.5
# A frame extends past the pilot's states by this share of their range, to hold rarer states too.
FRAME_PADDING = 0.6
# Its even part covers so many spreads and typical steps, which is where the chain spends its time.
EVEN_SPREADS, EVEN_STEPS = 4, 15
# It also covers 1 / EVEN_PARTS of the box, so that the outskirts get some knots. That is cut to
# EVEN_PARTS spreads, or to 1 / FINEST_PARTS of the box, where the box is vast beside the chain.
EVEN_PARTS, FINEST_PARTS = 40, 4000

# --- Frames (frame.py) ---

# A witness's knots on each axis, by dimension, and its entries where every integer has a knot. They
# keep a certificate to a few megabytes, as does rounding a large table to WITNESS_DIGITS.
WITNESS_KNOTS, MOST_INTEGER_KNOTS, WITNESS_DIGITS = {1: 1025, 2: 129, 3: 49, 4: 21}, 20_000, 7
# A scale of this many box widths makes the resolution even.
EVEN_SCALE = 100
# The gap at a break spans several knots of a spline, so that its two sides are independent. States
# beside a break are BREAK_OFFSET box widths from it: close, but clear of rounding.
BREAK_GAP, BREAK_OFFSET = 0.1, 1e-6
# States near a face lie at a depth between these powers of ten, since layers can be of any
# thickness. Each further coordinate is near a face with CORNER_CHANCE, and on it with FACE_CHANCE.
FACE_DEPTHS, CORNER_CHANCE, FACE_CHANCE = (-3, -1.3), 0.25, 0.1
# States past a side lie between these powers of ten box widths away. A few are further by a factor,
# to show the growth at infinity.
PAST_DISTANCES, FAR_FACTORS, FAR_CHANCES = (-2.5, 1), (1, 1e2, 1e4), (0.9, 0.05, 0.05)
# Their other coordinates are drawn from a box that is wider by OVERHANG and clipped, to put some on
# its faces. On average FURTHER_SIDES more sides are drawn to be passed, to reach the corners.
OVERHANG, FURTHER_SIDES = 0.05, 0.5

# --- Which estimate is printed (estimates.py) ---

# Two estimates agree if they are within this many of their joint errors.
AGREEMENT = 4
# Relative errors: up to the first, a value may stand with no simulation behind it; past the second,
# the error itself is too uncertain to print.
ACCURATE, USELESS = 0.02, 0.25

# --- Tails of samples (samples.py) ---

# So many of the largest values estimate a tail index to about 9%. At most one value in TAIL_ONE_IN
# is used, since the others are not in the tail.
TAIL_VALUES, TAIL_ONE_IN = 128, 8
# The estimated index must exceed the order of a moment by this much, about two standard errors.
TAIL_MARGIN = 0.4
# With fewer values that are not 0, a standard error means little.
FEWEST_EVENTS = 10

# --- Batch means (averages.py) ---

# The paths; the batches on each, of which the first quarter is burn-in; and the fewest long batches
# that still give a covariance.
BATCH_PATHS, BATCHES, FEWEST_BATCHES = 128, 1024, 6
# The first length of a batch, and the first horizon of a difference. Both then double.
FIRST_BATCH_LENGTH, FIRST_HORIZON = 4, 16
# The correlation of neighbouring long batches below which the paths have forgotten their start.
FORGOTTEN = 0.2
# A difference that has reached its limit may still move by UNCHANGED errors. Beyond that, it has
# converged if a doubling of the horizon adds less than the share CONVERGED, and is printed if it
# adds less than SLOWING. A steady drift would add a half.
UNCHANGED, CONVERGED, SLOWING = 3, 1e-5, 0.2

# --- Rare draws (rare.py) ---

# Forced draws have the chances 10^-k for k in this range. They are half a decade apart, so each
# stands for a probability of up to STANDS_FOR times its chance.
RARE_EXPONENTS, STANDS_FOR = (3, 14.5, 0.5), 3
# The laws that are forced, and the states from which each draw is tried. They bound the cost.
MOST_LAWS, REPEATS = 8, 4
# A finite moment's terms fall to the share RARE_DECAY, or less, over the last RARE_DECADES.
RARE_DECADES, RARE_DECAY = 4, 0.7
# An effect has ended if the second half of the steps that are followed adds less than this share.
FADED = 0.01
# A draw that is expected this many times is taken to be in the simulation; it is, 19 times in 20.
SEEN = 3

# --- The decay of tangents (contraction.py) ---

# The decay that stands for copies which meet at once. No faster one is trained for.
FASTEST_DECAY = 6.0
# The budgets of a usual run and of a slow chain's, and the range of paths that they may buy.
QUICK_BUDGET, LONG_BUDGET, TANGENT_PATHS = 2e8, 4e9, (32, 2048)
# The steps of the shortest run and of the first. The last lasts RELAXATIONS / decay steps, which is
# long enough for the slowest direction to take over.
FEWEST_STEPS, SHORT_RUN, RELAXATIONS = 30, 200, 8
# The parts of a run, whose scatter gives the standard error.
PARTS = 8
# Paths are resampled once their weights' mean square is UNEVEN times their squared mean. Tangents
# are rescaled less often, which is faster, while that ratio for one interval is under EVEN and
# their logarithms change by less than LARGEST_CHANGE.
UNEVEN, EVEN, LARGEST_CHANGE = 1.5, 1.1, 20

# --- Ties that rounding decides (ties.py) ---

# The paths, their steps and their budget. A tie that matters is common, so a short search finds it.
TIE_PATHS, TIE_STEPS, TIE_BUDGET = 64, 256, 2e7
# The relative width of an enclosure that holds nothing but rounding errors.
THIN = 1e-11
