"""The tuning constants for the law of T from paths. None of them can make a certificate false.

A budget counts operations: instructions of a tape, each run for one step of one path. It is shared
among the states of `at`, and multiplied by `--effort`.
"""

# --- Estimates (samples.py, estimates.py) ---

# The pilot's paths and budget. It finds how long paths must be followed.
PILOT_PATHS, PILOT_BUDGET = 1024, 2e9
# The budget of the estimates, a few seconds, and the most paths that they keep in memory.
BUDGET, MOST_PATHS = 1e10, 1 << 20
# Beyond so many states, they share the paths that are kept as well.
FULL_STATES = 8
# The paths that are followed together; and the paths that cost as much as the call for one stride.
PATHS_AT_ONCE, CALL_COST = 1 << 15, 64
# Such a batch is cut short at this multiple of its expected cost, plus the pilot's budget.
OVERRUN = 2
# A stride doubles while this share of the paths survives it, since ended paths are stepped too.
MOSTLY_RUNNING = 0.9
# Paths are followed until a quantile is passed by so many standard errors, which a test needs.
QUANTILE_MARGIN = 7
# Where the pilot cannot show how long that is, they are followed this many times as long as it was.
LONGER = 8
# An estimate of P(T <= t) is withheld if paths that were cut short exceed this share of those seen.
CUT_SHARE = 0.01
# The share of the time for the estimates, if a certificate is sought too.
ESTIMATE_SHARE = 0.4

# --- A box of integer states (box.py) ---

# How far the box reaches from the states of `at`, in turn, and the most states that it may hold.
RADII, LARGEST_BOX = (8, 16, 32, 64, 128, 256, 1024, 4096), 1 << 17
# Once the precision is met the box grows once more, unless the relative widths are below this.
TIGHT_BOX = 1e-8
# A path that leaves the box is proved to need at most about this many standard deviations more.
EXCESS = 1000

# --- Brackets from paths (plans.py, tails.py) ---

# The budget of the test, some seconds, and the operations of a second, for a time limit.
INTERVAL_BUDGET, OPERATIONS_A_SECOND = 5e9, 3e8
# The operations that take as long as an interval draw, as a step's bookkeeping for one path, and as
# the calls of one step.
DRAW_COST, PATH_COST, STEP_COST = 10, 10, 20_000
# With fewer paths a bracket says next to nothing.
FEWEST_PATHS = 256
# A bracket is about so many standard errors wide.
ERRORS_WIDE = 12
# The moments are cut off where about so many paths still run. A confidence bound on their share
# could not be much smaller if none did.
STILL_RUNNING = 10
# A step of a path in continuous time is allowed this multiple of the most jumps seen.
MORE_JUMPS = 2
# V is 1 + w / (this share of w's largest value), or else exp(w / length), for these multiples of
# the variance of T over its mean.
FLAT_SHARE, LENGTHS = 0.25, (1.0, 4.0)
# The search for a cover: its aim, its slack and the drift at which it gives up, as shares of the
# drift that is hoped for; and its effort.
DRIFT_GOAL, DRIFT_EFFORT = (-0.5, 0.1, -0.02), 0.25
# So many paths in intervals show whether over this share stay undecided, which the answer explains.
PROBE_PATHS, UNDECIDED_SHARE = 128, 0.2
