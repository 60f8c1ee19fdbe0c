"""The tuning constants of `[convergence]`. A poor value loosens a bound, but cannot make it false.
A share of time is a share of what is left when the stage begins."""

# --- The stages (solve.py, witnesses.py) ---

# The search's share of the time until the stop, which leaves some for the estimates; the share for
# geometric bounds if polynomial ones follow; and the shares of one training and of one drift.
SEARCH_SHARE, GEOMETRIC_SHARE, TRAINING_SHARE, DRIFT_SHARE = 0.8, 0.6, 0.4, 0.7
# A smaller decay is rounding. Where the pilot has not settled, a larger one can still be noise.
LEAST_DECAY, LEAST_UNSETTLED_DECAY = 1e-12, 1e-3
# A smaller rate is raised to this, so that its logarithm is finite and a cover has room.
LEAST_RATE = 1e-3

# --- The norm (choice.py) ---

# The directional drift needs a matrix at each state, so it is tried up to this dimension.
LARGEST_MATRIX = 40
# A norm is fitted if the directional drift has less than this share of the best possible decay.
# Past LARGEST_FITTED dimensions a fit is costly, so the share is smaller.
FIT_BELOW, LARGEST_FITTED, COSTLY_FIT_BELOW = 0.9, 8, 0.1
# The shares of the best decay for which norms are fitted; a smaller share gives a rounder norm and
# a smaller pre-multiplier. A Jacobian that varies with the state is costly, so it gets one norm.
DECAY_SHARES, VARYING_SHARES = (0.985, 0.93, 0.7, 0.3), (0.9,)
# States, and draws at each, that rank a directional norm: a rough figure is enough.
RANKING_STATES, RANKING_DRAWS = 24, 64
# A fitted norm costs more to verify, so its decay is discounted in the ranking.
FITTED_DISCOUNT = 0.95

# --- Which witnesses are tried (witnesses.py) ---

# Operations in a varying Jacobian that is still worth enclosing for V = 1.
LARGEST_GRAPH = 30_000
# V = 1 is checked at so many states: of the pilot, across the frame, and beyond it.
FLAT_PILOT, FLAT_INSIDE, FLAT_BEYOND = 32, 128, 64
# With a varying Jacobian it is only a fallback. It is verified if it has this share of the expected
# decay, with little effort in one or two dimensions and less in more.
FLAT_WORTH, FLAT_EFFORT, FLAT_EFFORT_HIGH = 0.02, 0.05, 0.02
# V is learned in the best norm, and in the next, if that is expected to multiply the decay by this.
FIRST_NORM_GAIN, SECOND_NORM_GAIN = 1.03, 1.5
# Training is repeated unless these shares of the fit's and of the expected decay were verified.
ENOUGH_OF_FIT, ENOUGH_OF_EXPECTED = 0.7, 0.3
# It then has a multiple of the knots, on a line and in the plane, and the cover's worst cells.
FINER_ON_A_LINE, FINER, WORST_CELLS = 4, 2, 128
# Where a cover costs under this share of the gap, it is the fit that limits the rate. The first
# training then has a multiple of the knots too, and fewer next states to keep its cost.
NEARLY_EXACT, FINER_AT_FIRST = 0.01, 1.5
# A law with an exponential moment has one of this order, in its own units.
ANY_RATE = 1e-6

# --- Training (geometric.py) ---

# Next states from each state, on a line, in the plane, and for training in more dimensions.
NEXT_ON_A_LINE, NEXT_STATES, FEWEST_NEXT_STATES = 384, 48, 16
# Rounds along the frontier, by dimension, since each costs a training.
ROUNDS = {1: 6, 2: 3, 3: 2, 4: 2}
# Entries of Jacobians that training may hold in memory.
MOST_TERMS = 10**7
# Draws of the start that the frame must hold, and pilot states in the check of a fit. That check
# also goes a share of the frame past each face, so that some of its states fall on the face.
STARTS, CHECK_PILOT, CHECK_OVERHANG = 64, 64, 0.02
# The check has a state near a face for every FACE_EVERY training states, and every KEPT_EVERY-th.
FACE_EVERY, KEPT_EVERY = 8, 3
# V = 1 is tried with many next states in up to FEW_AXES dimensions, and otherwise with the fewest.
FEW_AXES, MANY_NEXT_STATES = 7, 128
# A step is short below this share of the frame, which is about the smallest affordable cell.
SHORT_STEP = 0.004
# Short steps are trained for a margin that grows with the squared distance from the centre, to
# NEAR_MARGIN. Beyond the start it grows more, with the factor FAR_MARGIN, by up to MOST_MARGIN.
NEAR_MARGIN, FAR_MARGIN, MOST_MARGIN = 0.15, 0.4, 3

# --- Verification (geometric.py) ---

# The share of the gap that a cover may cost, by the dimensions of the state and of the continuous
# noise; in any other case; and at most for V = 1, whose cells are cheap.
SLACK = {(1, 1): 0.004, (1, 2): 0.05, (2, 1): 0.03, (2, 2): 0.08, (3, 1): 0.12}
MOST_SLACK, FLAT_SLACK = 0.25, 0.01
# The effort is multiplied by this in the dimensions that need many more cells.
EFFORT = {3: 1.5, 4: 4.0}
# If a partition of many noise coordinates keeps less than this share of the gap, sampling is tried.
COARSE = 0.5
# The first step's length only scales the pre-multiplier. It is estimated at so many states with so
# many draws, and bounded to a relative slack with little effort.
LENGTH_STATES, LENGTH_DRAWS, LENGTH_SLACK, LENGTH_EFFORT = 32, 128, 0.01, 0.05
# The fastest witness is verified if it would multiply the decay by FIRST_GAIN, and a later one by
# LATER_GAIN. One with over DISTINCT of the decay of the last would fail in the same way.
FIRST_GAIN, LATER_GAIN, DISTINCT = 1.01, 1.25, 0.9
# Other witnesses get less effort, and only if they cut the steps to the tolerance (by a whole
# step at least), or the pre-multiplier, to this share.
SOONER, SOONER_EFFORT, LOWER, LOWER_EFFORT = 0.95, 0.5, 0.9, 0.15

# --- The curve to a stationary state (curves.py) ---

# It is proved only if so many pilot states suggest that it cuts the steps to this share, and by one
# or more. It may take this share of the time until the stop.
CURVE_STATES, CURVE_GAIN, CURVE_SHARE = 512, 0.95, 0.5
# Its length only scales the pre-multiplier, so it is bounded to a wide relative slack with less
# effort. A negative residual has this weight in training, since only a positive one costs.
CURVE_SLACK, CURVE_EFFORT, CURVE_WEIGHT = 0.05, 0.4, 0.1

# --- Polynomial bounds (polynomial.py) ---

# The weight of a drift that is stronger than needed, on a line and where a smooth V matters more.
LINK_WEIGHT_ON_A_LINE, LINK_WEIGHT = 0.1, 0.001
# A link's error only scales a constant, and there are several, so each gets little effort.
LINK_TOLERANCE, LINK_EFFORT = 0.02, 0.15

# --- Reasons for a refusal (obstacles.py) ---

# Showing that a mean is finite needs almost no refinement.
FINITE_EFFORT = 0.002
# So many paths start far out. The chain is refused if over FAR_SHARE of them grow by FAR_FACTOR in
# FAR_STEPS steps, which takes a step that expands some fifty times.
FAR_PATHS, FAR_SHARE, FAR_FACTOR, FAR_STEPS = 256, 0.05, 1e40, 24
# Where the drift fails, E Df is enclosed at a level that resolves rare draws, and is compared with
# the median of so many draws.
DEEP_LEVEL, TYPICAL_DRAWS = 14, 1000

# --- The coupled copies (crosscheck.py) ---

# Operations that a run should take, and that a slow chain may. They set the number of pairs.
USUAL_BUDGET, MOST_BUDGET, FEWEST_PAIRS, MOST_PAIRS = 6e8, 6e9, 64, 4096
# After this multiple of 1 / decay steps, a copy is within 1% of stationary.
BURN_IN = 5
# The distance is recorded at so many values of n, over a horizon of at least SHORTEST steps. Copies
# that are then still apart are followed for a multiple of it.
MARKS, SHORTEST, OVERRUN = 200, 10, 4
# Simulation contradicts a bound only by so many standard errors, since every mark is tested.
SURE = 6

# --- The paper's method (paper*.py) ---

# Its check's share of the time; its states, on a line and in more dimensions; its pairs of a state
# and a map, at effort 1; and the maps between two looks at the time limit.
CHECK_SHARE, CHECK_ON_A_LINE, CHECK_STATES, CHECK_PAIRS, MAPS_AT_ONCE = 0.3, 128, 512, 2**21, 64
# The theorems' constants are rough estimates: states for the range of V, starts and draws for C,
# and maps for the Lipschitz constants.
RANGE_STATES, C_STARTS, C_DRAWS, LIPSCHITZ_MAPS = 4096, 27, 4096, 256
# Before V is verified, its drift is estimated at so many states inside and near the faces.
DRIFT_INSIDE, DRIFT_NEAR_FACES = 1024, 256
# V is sized from so many states, with so many paths each. The paths double in length until the mean
# product of Df is below SUM_LEFT, or for SUM_DOUBLINGS rounds; the rest of the sum is extrapolated.
SUM_STATES, SUM_PATHS, SUM_LEFT, SUM_DOUBLINGS = 16, 32, 0.01, 11
# That size is rough, so the paper's Euclidean norm gives way only if V is smaller by this factor.
OTHER_NORM_GAIN = 2
# A cover that loses more than this multiple of its slack has met an enclosure that is too wide.
LOST_SLACKS = 2
# Theorem 4's sequence ends here, since the next function could overflow in the training's sums.
LARGEST_TERM = 1e30
