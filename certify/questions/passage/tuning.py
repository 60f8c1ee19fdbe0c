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
# A `region` is advised where the drift fails within so many widths of the frame.
REGION_REACH = 100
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
