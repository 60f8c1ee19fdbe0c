"""The tuning constants of `[passage]`. A poor value loosens a bound, but cannot make it false.
A budget counts the steps of all the paths together, unless it is said to count operations."""

# --- Paths in floating point (excursions.py) ---

# A path ends once its discount is below this, since what it could still earn is lost in rounding.
NEGLIGIBLE_DISCOUNT = 1e-14
# The overhead of a step costs as much as so many paths. So many at once stay in the cache.
STEP_COST, PATHS_AT_ONCE = 8, 1 << 13
# Collecting the paths that ended takes time, so it is done half as often while this share go on.
MOSTLY_RUNNING = 0.8

# --- The frame and training (problem.py, paper.py) ---

# The edge of the stopped set is sought among the powers of 2, and then among equally spaced cuts.
EDGE_ROUNDS, EDGE_CUTS = 4, 129
# With no `region`, so many paths from each state run for 1, 2, 4, ... steps. The frame holds these
# quantiles of their ends, and a share more on each side, so that few transitions leave it.
FRAME_PATHS, FRAME_DOUBLINGS, FRAME_QUANTILES, FRAME_PADDING = 64, 9, [0.002, 0.998], 0.3
# A lower witness is flat past the frame, so it loses what paths earn out there. On a line of
# integers so many more states cost little, and make that negligible.
LEAST_INTEGER_PADDING = 64
# Uniform states miss the chain in many dimensions, so groups of paths of 1, 3, 9, ... steps add the
# states that they reach. One equation then spans several steps, which makes it better conditioned.
VISIT_GROUPS, VISIT_BUDGET, STEPS_IN_HIGH_DIMENSION = 6, 1e7, 16
# For one set of training paths. Paths that outlast it suggest that u is infinite.
RETURN_BUDGET = 3e7
# On a line, a spline whose relative residual exceeds EXACT is fitted again with FINER times the
# knots, which is cheap there.
EXACT, FINER = 1e-7, 6
# The paper's network is scaled by so many paths. Their mean then tests it, allowing so many
# standard errors.
PAPER_PATHS, PAPER_ERRORS = 128, 4

# --- Estimates (estimates.py, plots.py) ---

# Operations for the paths from one state, at effort 1. More states than FULL_STATES share theirs.
ESTIMATE_BUDGET, FULL_STATES = 2e9, 4
# Paths in turn: to measure their length, to confirm a learned value, and to replace it.
TRIAL_PATHS, CHECK_PATHS, MOST_PATHS = 64, 4096, 1 << 20
# Simulation may stop at this relative error. A few trial paths understate the mean length, so later
# paths may take a multiple of their budget.
ESTIMATE_AIM, OVERRUN = 5e-4, 4
# Paths count as trapped if they run so many times longer than those that stopped.
TRAPPED = 20
# A figure's states along an axis, and paths from each, on a line and in more dimensions: only
# enough to show a gross error.
PLOT_ON_A_LINE, PLOT_ON_A_GRID, PLOT_BUDGET = (11, 400), (15, 100), 2e6

# --- The Lyapunov function and the residuals (evidence.py) ---

# The width aimed at, as a share of the `precision` at which a bracket is reported as wide.
WIDTH = 0.9
# Shares of the time that is left, for the Lyapunov function and then for the residuals.
LYAPUNOV_SHARE, RESIDUAL_SHARE = 0.5, 0.7
# The share of the drift that a cover may lose, on a line and where cells cost more. It only scales
# the bracket's width, so the fit has a loose tolerance and the search a reduced effort.
DRIFT_SLACK_ON_A_LINE, DRIFT_SLACK, DRIFT_TOLERANCE, DRIFT_EFFORT = 0.1, 0.3, 0.2, 0.7
# The weight of a drift that is stronger than needed: on an unbounded set, and in a second try,
# which accepts a larger function for a smoother one.
UNBOUNDED_WEIGHT, RETRY_WEIGHT = 1e-2, 1e-4
# On a line the second try adds so many states, with fewer next states each, to find any jumps.
RETRY_STATES, RETRY_NEXT_STATES = 8192, 96
# Where the drift fails, so many paths look for a state from which the chain does not stop.
TRAP_PATHS, TRAP_BUDGET = 32, 5e6
# On a line or a lattice, each side of the residual may take just under half of WIDTH. Elsewhere no
# affordable cover reaches that, so a loose one is sought with little effort, and paths narrow it.
TIGHT_DIVISOR, LOOSE_DIVISOR, LOOSE_EFFORT = 2.1, 0.5, 0.1

# --- Paths in intervals (simulations.py) ---

# The budget for one state at effort 1, and a cautious speed, for keeping to a time limit.
INTERVAL_BUDGET, STEPS_A_SECOND = 6e7, 3e6
# The most steps in a path, and blocks of paths. They bound the time that a check takes.
LONGEST_PATH, MOST_BLOCKS = 10**5, 10**4
# So many paths, on a share of the budget, measure the lengths. PAYOFF_PATHS measure the variance.
LENGTH_PATHS, LENGTH_SHARE, PAYOFF_PATHS = 4096, 1 / 8, 8192
# Paths are cut at this quantile of their lengths. The cut grows by a factor, up to CUTS times,
# until the paths that it ends add only CUT_ERROR of WIDTH to the bracket.
FIRST_CUT, CUT_GROWTH, CUTS, CUT_ERROR = 0.99, 1.4, 8, 0.02
# The stated half-width over the test's own, so that fresh draws confirm it.
MARGIN = 1.45
# Paths cost the grade `proved`, so they are used only on a bracket of over WIDE times WIDTH, and
# only if they leave less than NARROWED of it.
WIDE, NARROWED = 2, 0.7

# --- Relative residuals: when, and on what box (relative.py, region.py) ---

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
# its source is raised by a multiple of what is missing.
DRIFT_KEPT, DRIFT_LOST, DRIFT_ROUNDS, DRIFT_RAISE = 0.95, 0.1, 20, 1.0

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
