"""The tuning constants of `[density]`. A poor value loosens a bound, but cannot make it false."""

# --- Refusing a kernel that is no density (kernel.py, survey.py) ---

# A mass or a value may be off by this much, since a kernel's constants are rounded.
ROUNDING = 1e-9
# Boxes in the search for a negative value. It only improves a message, so it is kept short.
SIGN_BOXES = 20_000
# The mass is enclosed at the first level on a grid of so many halvings, and at the second level at
# the state that looks worst.
PROBE_SPLITS, PROBE_LEVELS = 4, (16, 28)
# On an unbounded domain, rules of these sizes integrate out to MASS_REACH scales. The mass is wrong
# if it misses 1 by MASS_ERROR plus a multiple of their disagreement. A mass below LEAST_MASS means
# that a rule missed the kernel's peak.
MASS_RULES, MASS_REACH = (30_000, 45_000, 70_000), 1e6
MASS_ERROR, MASS_DISAGREEMENT, LEAST_MASS = 1e-4, 30, 1e-6

# --- The frame and the simulation (survey.py) ---

# States of the grid's chain, on a line and in more dimensions: few enough to invert its matrix.
# That inverse cannot tell a chain that takes more steps than SLOWEST_MIXING from a reducible one.
GRID_ON_A_LINE, GRID_STATES, SLOWEST_MIXING = 512, 1296, 1e7
# Paths, and the steps kept from each: enough for a histogram and for standard errors.
PATHS, STEPS = 4096, 64
# The stationary probability that a frame may leave out on an open side. A heavy tail is cut at
# FARTHEST spreads from the centre, but never within these quantiles of the pilot.
NEGLIGIBLE, FARTHEST, KEPT_QUANTILES = 1e-6, 200, [1e-3, 1 - 1e-3]
# A path that is far outside the starts after THROWN_STEPS is followed for RETURN_STEPS, from at
# most RESOLVED times their range away. It is returning if it gets home, or nears the starts by
# RETURN_ERRORS standard errors.
THROWN_STEPS, RETURN_STEPS, RESOLVED, RETURN_ERRORS = 8, 4096, 1e6, 4
# So many paths start beside an absorbing end. It attracts if, after RETURN_STEPS, more than the
# share COLLAPSING of them are no further from it.
END_PATHS, COLLAPSING = 64, 0.1
# With only a kernel, the first box has this reach, in spreads, and is widened at most so often. A
# coarse grid can understate the spread, so it falls by at most SHRINKAGE at a time, and the box is
# accepted only once it falls by less than STEADY.
FIRST_REACH, WIDENINGS, SHRINKAGE, STEADY = 16, 12, 8, 3
# Margins around the mass, as shares of its width: the one that the box must hold, the one of the
# frame that is returned, and the one of the next box to try.
MARGINS = (0.1, 0.25, 1.5)
# A figure spans these quantiles of the simulation, beyond which a histogram is empty.
PLOT_QUANTILES = [2e-4, 1 - 2e-4]

# --- Training, and the check of a fit (solve.py) ---

# Training's share of the time that is left.
TRAINING_SHARE = 0.4
# On a line knots are cheap, so the spline has this multiple of the usual number.
FINER_ON_A_LINE = 2
# Points at which the residual is measured, on a line and in more dimensions. Each costs a rule.
CHECK_ON_A_LINE, CHECK_POINTS = 300, 900
# A fit is of no use beyond this residual in L1, or this distance from a simulated marginal.
WORST_RESIDUAL, WORST_DISAGREEMENT = 0.1, 0.05

# --- The grids of the evidence (evidence.py) ---

# Interval operations, at effort 1, after which a grid is not refined again.
BUDGET = 2e8
# Shares of the time that is left, for the mass and then for the residual.
MASS_SHARE, RESIDUAL_SHARE = 0.3, 0.5
# The error in L1 aimed at, as a share of `precision`, on a line and where cells cost more. The mass
# is the cheaper to enclose, so its aim is smaller by a factor.
AIM_ON_A_LINE, AIM, MASS_TIGHTER = 0.05, 1, 5
# Halvings of an axis at most: at a jump, every further cell costs new noise boxes from Arb.
SPLITS_PER_AXIS = 11
# A grid's first level and its rise. Single states are few, so they afford some levels more.
FIRST_LEVEL, LEVEL_STEP, STATE_LEVELS = 6, 2, 6
# If a higher level leaves this share of the error, cells are halved next. An axis's error is
# discounted for each halving that it has had, so that ties go to the other axes.
STALLED, HALVING_DISCOUNT = 0.9, 0.9
# An enclosure within this multiple of the least residual that it allows is not worth refining.
TIGHT_ENOUGH = 1.2

# --- Stationary means (grid.py) ---

# The share of the time that is left for the time to regenerate. The states of `at` share the rest.
REGENERATION_SHARE = 0.25
