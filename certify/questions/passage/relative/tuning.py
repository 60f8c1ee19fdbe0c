"""The tuning constants of relative residuals. None of them can make a certificate false."""

# --- Relative residuals: when, and on what box (route.py, solve.py, region.py) ---

# The route is taken if the mean steps, times the largest value over the one asked for, exceed this.
# Below it paths are affordable. Its share of the time leaves the next route some if it fails.
HARD_WORK, ROUTE_SHARE = 60, 0.85
# A grid has too few states on each axis beyond so many integer axes, or two real ones.
MOST_INTEGER_AXES = 3
# The pilot's states, on a line and elsewhere, and the next states from each: a few milliseconds.
PILOT_GRID, PILOT_NODES = {1: 129, 2: 17**2}, 96
# An open side starts so many steps out, and grows by a factor, up to FARTHEST steps. The box is
# tried at most WIDENINGS times, until each exit costs only EXIT_SHARE of the precision.
FIRST_REACH, REACH_GROWTH, FARTHEST, WIDENINGS, EXIT_SHARE = 16, 1.2, 1e12, 12, 0.02
# A grid is evenly spaced within so many steps of a face, where u has a boundary layer. That of
# an exit matters less. A later grid's density follows this power of the cost of the earlier error.
LAYER, EXIT_WEIGHT, RESPACING_POWER = 4, 0.3, 1 / 3
# The first and the largest grid, by the real axes and by all the axes. The largest takes seconds,
# so one that is less than GRID_GROWTH times larger is not worth its time.
GRIDS = {
    (0, 1): (1025, 4097),
    (0, 2): (128**2, 220**2),
    (1, 1): (257, 1025),
    (1, 2): (1500, 3000),
    (2, 2): (49**2, 97**2),
}
GRID_GROWTH = 2
# In a plane with several continuous draws each state costs so much that there is one small grid,
# and a bracket of some percent. So paths are preferred up to COSTLY_WORK, in place of HARD_WORK.
COSTLY_GRID, COSTLY_WORK = 37**2, 2000
# Next states from each state, on a line and elsewhere, for 0, 1 and more continuous draws.
GRID_NODES = {1: (384, 384, 9216), 2: (64, 144, 2304)}
# A grid is fine enough once the fit's residual takes only this share of the unit. A fit that
# costs a relative error of POOR_FIT is left to the next route.
FIT_SHARE, POOR_FIT = 0.25, 0.03
# The drift sought, in units, and how much less than a single state's will do; its effort and its
# share of the time. The bracket's width is divided by the drift.
RELATIVE_DRIFT, RELATIVE_DRIFT_SLACK = 0.73, 0.15
RELATIVE_DRIFT_EFFORT, RELATIVE_DRIFT_SHARE = 2, 0.4
# Each side of the residual may take this share of the precision, and its search stops within
# RELATIVE_SLACK of what one state scores. No paths can help with a rare event, hence the effort.
# A box costs more in a plane than on a line, so there the same time buys less.
SIDE_SHARE, RELATIVE_SLACK, RELATIVE_EFFORT = 0.49, 0.12, {1: 4, 2: 2}

# --- Relative residuals: the chain on a grid, and the witnesses (collocation.py, units.py) ---

# Transitions are reduced to rows of a matrix so many at a time, which bounds the memory.
TRANSITIONS_AT_ONCE = 1 << 19
# Doubles cannot verify a longer mean wait, nor does a certificate hold much smaller values.
MOST_STEPS, LEAST_VALUE = 1e13, 1e-120
# A value that is a small difference of gains and losses is measured against this share of them.
CANCELLATION = 0.05
# The weight of paths from all the states that were not asked for.
OTHER_STARTS = 1e-2
# The share of the precision that the unit is made for: a side's, times the drift that is kept.
UNIT_SHARE = 0.35
# If work grows like the error to the power -p / 2, it is least if the unit falls like the visits
# to the power 2 / (p + 2); p is about 3. EVEN_SHARE more is spread alike over all states, for those
# where u is flat. ROUNDING, times u, is what enclosures of a table lose.
RARITY_POWER, EVEN_SHARE, ROUNDING = 0.4, 0.1, 1e-12
# The unit changes at most by this factor between neighbours, or w would be too rough to verify.
# The measured residual is spread to its neighbours with ERROR_RATIO.
UNIT_RATIO, ERROR_RATIO = 1.4, 1.8
# A fit gives way where an earlier one could not follow, by this share of its error. Its tests take
# a multiple of the next states, and so many more are made around each state whose error is large.
EARLIER_ERROR, TEST_NODES, TESTS_AT_A_PEAK = 0.3, 1.2, 32
# The unit holds this multiple of the measured residual, and at least LEAST_LEFT of what was wanted.
ERROR_MARGIN, LEAST_LEFT = 1.2, 0.3
# The drift of w is to be this share of the unit, and may lose a share of that. For so many rounds,
# its source is raised by what is missing.
DRIFT_KEPT, DRIFT_LOST, DRIFT_ROUNDS = 0.95, 0.1, 20

# --- Escapes (escapes.py) ---

# Probes lie these powers of 2 steps from the stop, with so many next states each on a line. A level
# starts only where the probes reach PROBED_BEYOND times as far.
PROBE_POWERS, PROBE_NODES, PROBED_BEYOND = (-1, 22), 2048, 16
# The rates tried are these powers of 2, for each step. A level is judged by how far out its chance
# has fallen by so many factors of e.
RATE_POWERS, E_FOLDS = (-16, 2), 16
# The weights of a further axis in a level, for chains that escape along either.
MIXTURES = (1.0, 0.5, 2.0, 0.25, 4.0)
# The steepest level has no drift to spare, so it is flattened, and again if that fails.
FIRST_FLATTENING, FLATTENING, FLATTENINGS = 1.4, 4, 5
# The powers tried, as powers of 2. Each needs a moment of the step of one order more.
LOG2_POWERS = (3, 2, 1, 0, -1)
# Any negative drift will do, so the search aims at a small share of the one expected, with little
# effort. A step that multiplies the state is expected to have the drift MULTIPLIED_MARGIN.
ESCAPE_AIM, ESCAPE_EFFORT, MULTIPLIED_MARGIN = 0.01, 0.1, 1e-3
