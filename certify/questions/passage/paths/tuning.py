"""The tuning constants of the route of paths. A poor value loosens a bound or costs time, but
cannot make it false. A cost is in nanoseconds on a typical core, counted and never measured."""

# --- When paths are tried (solve.py) ---

# Where cells can work, a precision looser than this is left to them, since they may prove it. So is
# a question that paths would leave wider than this.
LOOSEST = 0.05
# The share of the time for planning, so that another route can still give an estimate.
PLANNING_SHARE = 0.6

# --- Paths in floating point (pilot.py) ---

# So many paths from each state measure the mean length. Then all the states share PILOT_STEPS,
# within these numbers of paths each.
TRIAL_PATHS, PILOT_STEPS, PILOT_PATHS = 32, 4e5, (256, 2048)
# The longest trial path where cells can work, and elsewhere. Later paths may be OVERRUN times as
# long. Python's loop over the steps makes longer ones too slow.
LONGEST_BESIDE_CELLS, LONGEST, OVERRUN = 10**4, 10**5, 4
# A pilot path ends at this weight. Its states are learned from only above the second, where the
# end does not bias what they go on to earn.
FAINT, CLEAR = 1e-6, 1e-3
# A tail is extrapolated from this top share of a sample as if it were exponential, with a margin.
TAIL_SHARE, TAIL_MARGIN = 0.04, 1.3

# --- The learned function (value.py) ---

# States to train on, and next states from each where cells can work and elsewhere.
STATES, NEXT_STATES = 16384, (8, 24)
# Hidden units by default, and at most, which keeps a certificate small.
UNITS, MOST_UNITS = 64, 256
# The hidden layer is trained on the pilot's payoffs, then on its own backups, for so many steps.
VALUE_STEPS = (200, 300)
# The most comparisons of `until` that become inputs. Each costs time at every step.
MOST_SCORES = 4
# The learned function is clipped to this multiple of its largest value in training.
VALUE_LIMIT = 3

# --- The control (control.py) ---

# So many draws measure the variance of a step from each state. States are then drawn in proportion
# to it, plus this share of its mean, since so few draws can miss a jump.
SPREAD_DRAWS, EVEN_SHARE = 8, 0.25
# A table resolves jumps, but only with several points on each of the state's and the noise's axes.
MOST_TABLE_AXES = 6
# A table takes this share of what plain paths would cost, at this cost an entry, within limits.
TABLE_SHARE, ENTRY_COST, ENTRIES = 0.05, 100, (1 << 16, 1 << 21)
# The most points on one axis; more would resolve nothing that matters.
MOST_POINTS = 256
# States and draws from each for the network of weights, its hidden units, and its steps of training
# before and after features are dropped.
CONTROL_STATES, CONTROL_DRAWS, CONTROL_UNITS, CONTROL_STEPS = 8192, 16, 32, (400, 1200)
# A feature is dropped if it carries less than this share of the variance that is left.
FEATURE_SHARE = 0.01
# Training needs memory in proportion to the features, so it takes no more.
MOST_FEATURES = 256
# The network's outputs are clipped at this quantile of their sizes, which shortens the range.
OUTPUT_QUANTILE = 0.999

# --- The bound on the time (waits.py) ---

# Boxes or paths in a pilot, and the fewest in a test.
PILOT_TRIALS, TRIALS = 256, 1024
# A pilot ends once this share has stopped. Below the second a test could show nothing.
ENOUGH_STOPPED, FEWEST_STOPPED = 0.75, 0.2
# A test's bound lies about this far above the share that fails.
TEST_MARGIN = 0.08
# Trials are followed for at most this multiple of the longest pilot path, within these ticks.
PATIENCE, TICKS = 20, (1000, 50_000)
# A box that is still unbounded after so many ticks is given up.
UNBOUNDED_TICKS = 64
# Finer cuts of a box, as (peeled, pieces), for a chain whose boxes do not stop with the usual ones.
FINER_CUTS = (2, 64)
# The margin by which a path must be inside the stopped set, as a share of a typical step; and the
# share of it that rounding may take.
MARGIN_SHARE, ROUNDING_SHARE = 0.02, 0.01
# Starts are given time to come so close to the path that their distance hardly adds to the bound.
# For the tail of T they must hardly add to the share of the paths that are cut off.
FORGOTTEN, FORGOTTEN_IN_TAIL = 3e-3, 1e-5
# A ball's radius is this multiple of the distance that it must hold, or of that to which it drains.
# So many radii are tried.
BALL_MARGIN, DRAINED_TO, RADII = 1.25, 3, 3
# Failed trials may cost this share of the radius. Trials are planned to fail RARER times less often
# than that allows, and number TRIALS_A_FAILURE over that chance.
LOST_SHARE, RARER, TRIALS_A_FAILURE = 0.25, 4, 30
# The most trials, and the most ticks of them all together at effort 1. They bound a check's time.
MOST_TRIALS, TICK_BUDGET = 10**6, 1e8
# The pull on an unbounded coordinate is measured at this multiple of its usual distance from the
# centre, and verified with this effort. Trials start within RECALL_RADIUS times the mean distance
# that it allows, which costs them few steps and adds little to the bound.
FAR_OUT, PULL_EFFORT, RECALL_RADIUS = 1e6, 0.05, 8

# --- Paths in intervals (plans.py) ---

# The width aimed at, as a share of `precision`. A test ends as soon as it is met.
WIDTH = 0.89
# The cost of all the paths at effort 1. Under a time limit, a cautious cost for each second.
BUDGET, COST_A_SECOND = 4e10, 3e8
# The cost of a step: a fixed part, and that of an operation, a draw, a weight and a table.
STEP_COST, OPERATION_COST, DRAW_COST, WEIGHT_COST, TABLE_COST = 15, 0.7, 10, 0.04, 25
# A few paths show whether intervals blow up. Then each state's pilot takes so many steps, within
# these numbers of paths. It grows until so many payoffs are not 0, on a share of the budget.
PROBE_PATHS, PAYOFF_STEPS, PAYOFF_PATHS, EVENTS, PAYOFF_SHARE = 64, 4e5, (1024, 8192), 100, 0.05
# Each kind of cut may add this share to the width, and so may the noise's tails.
CUT_SHARE = 0.01
# Before it is known, the bracket at every state is taken to be this many times the payoffs' size.
USUAL_REACH = 50
# Paths are shadowed if their enclosures add this share to the width. A step may then err by this
# multiple of the most that was seen.
BLOWN_UP, ROUNDING_MARGIN = 0.1, 16
# The blocks in a plan, and the paths in a block: the last, long paths of a small one waste time.
BLOCKS, BLOCK_PATHS = 48, (8192, 1 << 18)
# The fewest paths in a plan, so that a bracket is never far wider than a moment's work would give.
FEWEST_PATHS = 4096
# A bracket from paths reaches at least so many standard errors to each side.
ERRORS = 4
# The probe's widths are read at this quantile, so that one unlucky path does not count.
PROBE_QUANTILE = 0.95
# A pilot with too few payoffs that are not 0 is repeated with this multiple of the paths.
MORE_PATHS = 8
# The limit on steps is this multiple of a rare length. It costs nothing, since sums are cut too.
LONGER = 1.5
# Counts of paths are tried in this ratio. More are pointless within this factor of the least width.
COUNT_GROWTH, SETTLED = 1.05, 1.5
# A path's sum may stray by this multiple of the learned function's range.
VALUE_MARGIN = 1.2
