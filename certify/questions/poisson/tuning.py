"""The tuning constants of `[poisson]`. A poor value loosens a bound, but cannot make it false."""

# --- Training (solve.py, paper.py) ---

# On a line, a spline whose residual exceeds this share of the reward's spread is fitted again with
# FINER times the knots, which is cheap there.
ACCURATE, FINER = 1e-3, 4
# The paper's network is scaled by the total reward from so many states, with so many paths each.
SCALE_STATES, SCALE_PATHS = 32, 64
# Its mean and variance are averages over so many states and next states. The reward may be
# constant, so reward + Pu - u may always have a variance of this share of its squared mean.
MOMENT_STATES, MOMENT_NEXT_STATES, CONSTANT_ENOUGH = 2048, 128, 1e-4

# --- Estimates (estimates.py) ---

# Operations for the long runs, at effort 1. Differences in reward get a share, and their number of
# paths is planned on a smaller one, since more paths take longer to meet.
BUDGET, DIFFERENCE_SHARE, PLANNED_SHARE = 4e9, 1 / 4, 1 / 16
# Relative errors of the mean and of the variance at which simulation may stop.
AIMS = (0.002, 0.01)
# Paths from each state: to confirm a learned difference in reward, and at most to replace it.
FEW_PATHS, MANY_PATHS = 64, 1 << 16
# Random states, besides two corners, from which the long-run average should be the same.
STARTS = 8
# A CLT variance below this share of the reward's own is as good as 0.
NO_VARIANCE = 1e-3

# --- The figure (solve.py, problem.py) ---

# On an unbounded domain it spans these quantiles of the pilot, since the frame is much wider.
PLOT_QUANTILES = [0.001, 0.999]
# Its simulation only has to show a gross error: so many states, paths from each, and steps at most.
PLOT_STATES, PLOT_PATHS, LONGEST_TOTAL = 9, 256, 1024

# --- The residuals and Foster's drift (evidence.py) ---

# The width aimed at, as a multiple of `precision`, and the share of it that is affordable where the
# state and the continuous noise have few dimensions in all.
WIDTH, WIDTH_SHARES = 3, {1: 0.01, 2: 0.15}
# The reward's typical size is measured at so many states. A mean near 0 has no relative width, so
# it counts as at least this share of that size.
SIZE_STATES, LEAST_MEAN = 64, 1 / 4
# With at most so many integer states in the frame and a rim around it, the witnesses are trained at
# each, and a residual on its harmless side has this weight.
MOST_TRAINED, RIM, COMPLETE_WEIGHT = 10_000, 2, 0.001
# The residuals' share of the time that is left, where Foster's drift is still to be verified.
RESIDUAL_SHARE = 0.7
# Foster's drift is trained to exceed the reward by PULL times its typical size. No drift can be
# negative everywhere, so the excess is 0 within PULL_FROM of the frame's centre, in widths of the
# frame, and reaches its full size PULL_RAMP further out.
PULL, PULL_FROM, PULL_RAMP = 4, 0.15, 0.2
# Only that drift's sign matters, so a stronger one has little weight, and the search little effort.
FOSTER_WEIGHT, FOSTER_EFFORT = 0.01, 0.3
FOSTER_MULTIPLE = 4  # of the upper witness, which is tried before any is trained
NO_REWARD = 1e-9  # stands for the size of a reward that is 0 wherever the pilot went

# --- Brackets from grids (grid.py) ---

# The share of the time that is left for the grids, and within it for each stage but the last.
GRID_SHARE = 0.6
# If it is cheap, the mean's bracket is this share of what is needed; and for the sake of u, this.
MEAN_WANTED, MOST_WANTED = 0.5, 1e-4
# The width for u is about this many times delta, for each step until the chain regenerates. Under a
# contraction, steps are followed for about so many times 1 / decay.
ERROR_TIMES, FOLLOWED_DECAYS = 6, 8
# A difference in u counts as at least this share of the largest.
LEAST_GAP = 0.02
# The variance gets the full budget only to reach this relative width.
VARIANCE_PRECISION = 0.05
# With a wider bracket than plus or minus this share, an estimate is sought by training too.
USEFUL_ERROR = 0.05
# Trained witnesses bracket the mean only, so they are kept only if narrower by this factor.
CLEAR_GAIN = 1.2
# In two dimensions they seldom reach this relative width, so they are not tried to improve on it.
WIDTH_IN_A_PLANE = 0.08
