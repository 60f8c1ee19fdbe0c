"""The tuning constants of the learner, by topic. A poor value loosens a bound, but cannot make it
false. The weight of a penalty is relative to residuals of size 1."""

# --- Splines (spline.py) ---

# Coefficients by dimension: as many as a dense solve handles in about a second. An axis has at
# least FEWEST_KNOTS, and a share more for each break, to make up for the knots that fall in its
# gap.
COEFFICIENTS, FEWEST_KNOTS, KNOTS_FOR_A_BREAK = {1: 64, 2: 576, 3: 1000, 4: 1296}, 5, 0.25
# An integer box of up to so many states gets a coefficient for each, which makes the fit exact.
MOST_TABULATED = 1700

# --- Networks (network.py) ---

# The default width of one layer, cut to USUAL_WEIGHTS so that a network costs about as much as a
# spline. A deeper network gets no more weights by default, so it is narrower. The trainer's memory
# grows with the square of the weights, so more than MOST_WEIGHTS are refused.
WIDTH, WIDTH_ON_A_LINE, USUAL_WEIGHTS, MOST_WEIGHTS = 64, 24, 800, 2048
# The first layer's initial slopes range from units that span the box to fairly sharp ones. The gain
# of later layers makes up for the sigmoid's slope of 1/4.
SLOPES, INNER_GAIN = (1, 6), 4
# A network's roughness is its output weights times this. It keeps units from cancelling each other.
OUTPUT_COST = 1e-2

# --- Pieces that bound the memory, and the time between two checks of the time limit ---

# Points times weights of a network; points of any model; rows of A'A; values of a density's kernel.
NETWORK_AT_ONCE, POINTS_AT_ONCE, ROWS_AT_ONCE, PAIRS_AT_ONCE = 1 << 19, 20_000, 128, 1 << 17

# --- Training states and transitions (transitions.py, breaks.py) ---

# States for each parameter, in up to two dimensions and in more, so that a fit cannot hide between
# them. A small family is counted as FEWEST_PARAMETERS.
STATES_EACH, FEWEST_PARAMETERS = (4, 3), 64
# An inequality must hold everywhere, so it gets these shares more near the faces and past the box.
NEAR_FACES, PAST_THE_BOX, FEWEST_PAST = 0.25, 0.5, 512
# The numbers in the data, of which training makes several copies; and the fewest next states.
MOST_NUMBERS, FEWEST_NEXT_STATES = 1 << 24, 16
# Thinning loses accuracy, so it is done only if it divides the data by at least this.
THINNING_GAIN = 4
# Breaks are sought between so many states. More than MOST_BREAKS would take too many knots.
BREAK_SCAN, MOST_BREAKS = 4097, 16

# --- Quadrature (quadrature.py, scattered.py) ---

# The Gauss order, by the points from which it is used: few points are better spent on more panels.
GAUSS_ORDERS = {0: 2, 12: 3, 96: 6}
# Each panel in a tail has the last one's probability over a ratio, for at most TAIL_PANELS. Up to
# FEW_PANELS take the larger ratio, to reach far enough. The outermost panel's points stop at
# 1 / TAIL_CUT of its probability, where an integrand is still finite.
TAIL_RATIOS, FEW_PANELS, TAIL_PANELS, TAIL_CUT = (8.0, 4.0), 8, 18, 200
# For a rare event the last panel has this probability, and its ratio is this power of the first.
DEEP_CHANCE, DEEP_STRETCH = 1e-13, 3
# Quantiles are taken no nearer to 0 or 1 than this, which doubles still resolve.
LEAST_CHANCE = 1e-15
# The kinks sought in one panel, and the bisections for each. A low order needs only half of them.
KINKS, BISECTIONS = 3, 30
# The points of one coordinate: fewer are no rule, and more gain nothing in doubles.
FEWEST_POINTS, MOST_POINTS = 6, 384
# A product rule is used if, with USEFUL_POINTS on each continuous coordinate, it has at most
# OVERRUN times the points asked for. A discrete law is taken to have ATOMS_A_SCALE values in each
# scale.
USEFUL_POINTS, OVERRUN, ATOMS_A_SCALE = 8, 4, 30
# The fewest quasi-random points, and the levels of probability that they take, which are few enough
# to tabulate their quantiles.
FEWEST_SCATTERED, LEVELS = 16, 1 << 14
# The mini-batches that suffice where they are all the noise, and the most that whole passes may
# take.
ENOUGH_BATCHES, MOST_BATCHES = 32, 1024
# The draws of a black-box simulator, over all states. They are less accurate than a rule.
PLAIN_DRAWS = 1 << 20

# --- Least squares (trainer.py) ---

# The ridge that makes every linear solve unique, just above rounding.
RIDGE = 1e-13
# The first damping; its factor after a failed attempt, and its divisor after a successful one;
# and the share of the loss that a step must get below, or else it stalls. A linear family seldom
# needs damping, so it starts with almost none and must be able to gain it fast.
LINEAR_SCHEDULE, NETWORK_SCHEDULE = (1e-12, 10, 30, 0.97), (1e-4, 4, 5, 0.99)
# The damping stays above rounding. A step gets enough ATTEMPTS for it to rise to about 1. Training
# ends after more than PATIENCE stalls in a row.
LEAST_DAMPING, ATTEMPTS, PATIENCE = 1e-14, 12, 4
# A linear family divides a failed step by SHORTEN, which is cheap, and solves for a new one only
# once in SOLVE_EVERY attempts.
SHORTEN, SOLVE_EVERY = 3, 4

# --- Linear equations and inequalities (linear.py, noisy.py) ---

# The weight of roughness in a direct solve, where it only settles what the equation leaves open,
# and in an iterative or noisy one, which it must also keep stable.
EXACT_SMOOTHING, SMOOTHING = 1e-9, 1e-5
# The steps of an iterative solve, and the weight that pins the average of a centred solution.
EQUATION_STEPS, PINNING = 60, 10
# The least relative singular value that independent draws are taken to resolve.
RANK = 1e-3
# A tail's highest degree, and its first coefficients as a share of the function; 0 is a kink of
# their absolute value. A higher degree is kept if it leaves less than DEGREE_GAIN of the violation.
HIGHEST_DEGREE, FIRST_TAIL, DEGREE_GAIN = 6, 0.01, 0.7
# A degree is not tried if, past so many box widths, the forcing outgrows its steps so many times.
NEAR_WIDTHS, OUTGROWN = 10, 100
# From this dimension on a fit takes seconds. So the last degree tried is the first that holds far
# out or, from SURE_DEGREE on, the first that gains nothing.
COSTLY_DIMENSION, SURE_DEGREE = 3, 2
# Rates that grow multiply the rounding in a flat tail, so it gets this share of the first slope.
LEAST_TAIL = 1e-5
# Past the box g is raised by the share TAIL_MARGIN, in full from MARGIN_FROM box widths on, so that
# the inequality still holds at infinity. Slack there has a weight that only keeps the tail finite.
TAIL_MARGIN, MARGIN_FROM, FAR_SLACK = 0.2, 0.25, 1e-9

# --- The drift equation (drift.py) ---

# The steps for a spline and for a network, and the weight of roughness for each unit of decay.
SPLINE_DRIFT_STEPS, NETWORK_DRIFT_STEPS, DRIFT_SMOOTHING = 12, 25, 0.003
# The weight of slack beside that of a violation, in the box and past it. Only a violation loses
# rate.
DRIFT_SLACK, FAR_DRIFT_SLACK = 0.05, 1e-6
# A residual is measured against this share of the decay, plus any margin asked for at its state,
# plus ROOM_SHARE of the term 1 / V, by which the equation asks for more than the inequality needs.
DRIFT_TOLERANCE, ROOM_SHARE = 0.05, 0.25
# The first slope of a tail of log V, for each box width; 0 is a kink of its absolute value.
FIRST_SLOPE = 0.1
# The range of decays ends at this multiple of the simulated decay, which may be an underestimate.
OVERSHOOT = 1.02
# Each target lies at the share ADVANCE of the open range of decays: past the middle, since most
# succeed. While no fit contracts it lies at RETREAT, for at most FIRST_TRIES fits.
ADVANCE, RETREAT, FIRST_TRIES = 0.62, 0.2, 4
# A fit that beats its target raises the range's lower end further, up to this share of the upper.
BELOW_THE_TOP = 0.999
# A target succeeds if its fit gains this share of what was asked. SPARE_FITS allow for failures,
# and the factor ALLOWANCE keeps rounding from deciding whether the range is narrow enough.
LEAST_GAIN, SPARE_FITS, ALLOWANCE = 0.1, 3, 1.1

# --- Norms (metric.py) ---

# The dimension up to which E[J'QJ] is solved for exactly. That takes a matrix of d^4 numbers.
LARGEST_LIFTED = 16
# The sum for Q doubles its terms at most DOUBLINGS times, or until they are below NEGLIGIBLE. A
# spectral radius is raised to LEAST_RADIUS, since the norm for a lower one is badly conditioned.
DOUBLINGS, NEGLIGIBLE, LEAST_RADIUS = 60, 1e-12, 0.01
# Adam's steps and first rate; the power mean that stands for the worst state; and the cost of a
# poor condition number, which the pre-multiplier pays.
NORM_STEPS, NORM_RATE, WORST_POWER, CONDITION_COST = 150, 0.15, 4, 0.01

# --- Densities (density.py) ---

# The nodes of the rule that trains and normalises: the kernel is tabulated at each, for each state.
DENSITY_NODES, DENSITY_NODES_IN_A_PLANE = 8192, 4096
# Training states keep this share of the box from its faces, where a kernel may be undefined.
INSET = 1e-4
# Below this a kernel counts as 0, since products that are subnormal are slow.
LEAST_KERNEL = 1e-150
# A network trains in rounds of some steps, until its residual is below what a cover can resolve.
# Its random first layer is nearly singular, so roughness weighs more in the first solve than
# afterwards.
DENSITY_ROUNDS, DENSITY_STEPS, CLOSE_ENOUGH, DENSITY_SMOOTHING = 6, 15, 1e-4, (1e-2, 1e-4)

# --- The papers' method (paper/) ---

# The papers' width; the most weights that fit in memory; and the units evaluated at once.
PAPER_WIDTH, PAPER_MOST_WEIGHTS, UNITS_AT_ONCE = 1000, 1 << 25, 1 << 18
# The range of the first layer's initial slopes. So wide a layer can afford some very sharp units.
PAPER_SLOPES = (1.0, 16.0)
# Adam's steps and top rate, which it reaches after 1 / WARM_UP of them. Its epsilon is far below
# any gradient, so that the scale of the equation does not matter.
ADAM_STEPS, ADAM_RATE, WARM_UP, ADAM_EPSILON = 10_000, 0.02, 50, 1e-30
# The states in a batch; the draws from each, whose pairs average out the noise; and the batches
# that are simulated at once, which is cheaper.
BATCH_STATES, BATCH_DRAWS, BATCHES_AT_ONCE = 32, 16, 100
# The published loop of single samples: its steps and its constant step size.
SINGLE_STEPS, SINGLE_RATE = 10**6, 1e-3
# It looks at the clock after so many updates of a weight, or steps: about a fifth of a second.
UPDATES_AT_ONCE, SINGLES_AT_ONCE = 1 << 25, 8192
# Its result averages about the last 1 / RECENCY of the steps. More would blur moving units.
RECENCY = 10.0
