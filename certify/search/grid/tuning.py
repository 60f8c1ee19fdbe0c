"""The constants of the search on grids. A poor value loosens a bound, but cannot make it false."""

# --- What is attempted (survey.py) ---

# Axes that are no modes, combinations of modes, and continuous draws in one stage. With more, a
# grid that is affordable is too coarse to compete with the adaptive cover.
MOST_AXES, MOST_MODES, MOST_DRAWS = 2, 200, 2
# The pilot's states that are kept, and the spread of a coordinate that never moved, in its size.
STATES, LEAST_SPREAD = 8192, 1e-3
# The states that a grid must hold span at most so many spreads, so that the far ones get knots.
MOST_SPREADS = 100

# --- Quadrature and linear algebra (moves.py, lattice.py) ---

# Points for each state, by the number of axes and then of continuous draws; and in all, at most.
POINTS, MOST_POINTS = {1: (1, 192, 1024), 2: (1, 36, 144)}, 12_000_000
# So many values of the discrete draws get that many points each; further values share them.
FULL_ATOMS = 4
# A coarse grid of about so many knots is solved densely, in hundredths of a second. Each mode keeps
# FEWEST_COARSE of them, which is three on each axis of a plane.
COARSE_KNOTS, FEWEST_COARSE = 500, 9
# Integer states with at most so many successors have sparse factors.
SPARSE_ROW = 12
# The iteration's relative residual, for v and for w; its length between restarts, and their number.
RESIDUAL, ROUGH_RESIDUAL, RESTART, RESTARTS = 1e-9, 1e-6, 50, 4
# Steps that take the coarse stationary law to the fine grid, where it only steers refinement.
PUSHES = 12

# --- The first grid (mesh.py) ---

# By the number of axes: the knots that are spaced by distance from the centre, and the most that
# short steps may ask for on a real axis and on an integer one.
FIRST_KNOTS, MOST_FIRST_KNOTS, MOST_INTEGERS = (
    {1: 700, 2: 72},
    {1: 3000, 2: 90},
    {1: 12_000, 2: 180},
)
# Spacing is even within so many spreads of the centre, and within this share of a bounded axis.
EVEN_SPREADS, EVEN_SHARE = 2, 0.1
# The error of a cell is small beside a step's variance if it is at most this share of a step.
# Beyond so many spreads for each degree, cells may grow like the root of the distance.
STEP_SHARE, NEAR_SPREADS = 0.25, 0.6
SCAFFOLD = 4000  # points on which the density of knots is integrated
# Where rates grow in a plane, a cell is this share of the root of its distance, and every whole
# number within so many steps of the reach's start is a knot. A box of up to MOST_FLOW_CELLS
# states has a knot at each, and no first grid has many more.
ROOT_SHARE, HINGE_STEPS, MOST_FLOW_CELLS = 0.25, 16, 60_000
SLIVER = 1e-9  # the width of the cells around a jump, as a share of the axis

# --- The growing part of a Lyapunov function (reach.py) ---

# States that stand for infinity are so many spreads out.
FAR = 1e6
# A power that is measured there may exceed a whole number by this much, owing to lower terms.
POWER_SLACK = 0.01
# Steps of the iteration for slopes. It has converged if they change by this share of the forcing,
# and is given up once they change by the multiple DIVERGED.
SLOPE_STEPS, SLOPE_CHANGE, DIVERGED = 1500, 0.2, 1e30
SLOPE_BITS = 7  # a double holds a product of as many such slopes as a plane's highest degree
LEAST_FEED = 1e-4  # a side that passes on less of what it loses does so by lower terms only
DISCOUNT = 1 - 1e-6  # makes the equations for the starts regular
# The weight has so many degrees more than the reward, up to one that leaves room for its square.
SPARE_DEGREES, MOST_WEIGHT = 2, 4
# With two unbounded axes a far cell has many monomials and cases. These are the highest degrees of
# a weight there, without and with continuous draws.
PLANE_WEIGHTS = (6, 4)
# As multiples of how far the pilot went: the reach's start and the grid's edge with two degrees to
# spare, and the start without. Then the edge is further by a factor, where the chain drifts and
# where it contracts. It is at least so many steps beyond the start.
EARLY_START, DISTANT_EDGE, LATE_START, EDGES, EDGE_STEPS = 0.6, 12, 1.8, (1.6, 8), 30
# Where rates grow in a plane: the start and the least edge. A distance from the centre grows by a
# factor, so often at most, until it is INWARD_MARGIN times one at which the reach falls.
FLOW_EXTENT, INWARD_GROWTH, INWARD_TRIES, INWARD_MARGIN = (1.3, 1.4), 1.1, 80, 1.25
# A higher power of the reach is flat at first, so each degree moves the edge by so many steps.
FLAT_STEPS = 8
# While the reach costs more than this share of the aim, the edge moves out by a factor in this
# range, so often at most. An early start moves by the last factor.
REACH_SHARE, STRETCHES, WIDENINGS, START_STRETCH = 0.15, (1.3, 5), 6, 1.25

# --- The Lyapunov function (payment.py) ---

# Its growing part outweighs the far cells' cost by this factor, which is raised by the next if
# that fails.
FAR_MARGIN, FAR_RAISE = 4, 8
# It is raised further, by at most the factor, while it costs this share of the mean cost.
PRICE_SHARE, MOST_RAISE = 0.05, 2.0**30
# The room for its own enclosure, as shares of the cost and of the growing part's drift.
COST_MARGIN, PULL_MARGIN = 0.15, 0.25
# The error of its enclosure is forecast as a multiple of its bends. That is paid for with a margin,
# which bends it further, so it is solved for again, so often at most.
BLUR, BLUR_MARGIN, FORECASTS = 0.7, 1.5, {1: 10, 2: 4}
# A rough forcing gives a rough table, unless a continuous draw smooths it. So the forcing is
# smoothed over so many knots, without and with such a draw, by the number of axes. Where the errors
# still grow, the window does too.
WINDOWS, WINDOW_GROWTH = {1: (6, 1), 2: (1, 1)}, 2
# Where a cell exceeds the plan, a multiple of the excess is added, so often at most. An excess of
# this share of the plan is accepted.
EXCESS_FACTOR, ATTEMPTS, ACCEPTED_EXCESS = 2.5, {1: 4, 2: 2}, 0.25
# A box of noise may add the forcing over this, on a bounded cell and on a far one.
BOXES, FAR_BOXES = 256, 1024

# --- Refinement (means.py, refine.py) ---

# Operations for one enclosure of the residual at effort 1: to reach what is needed, and to reach
# what is only wanted.
BUDGET, SPARE_BUDGET = 2e9, 1.6e8
# Cells of one stage at most, by the number of axes. They bound a certificate's size.
MOST_CELLS = {1: 24_000, 2: 40_000}
# A residual of this many times the reward's size is not worth refining, as with two closed classes.
HOPELESS = 100
# Rounds; the factor by which one may shrink a cell; and the gain below which it is not worth it.
ROUNDS, MOST_SPLIT, LEAST_GAIN = 6, 6, 1.5
# delta is about this multiple of the residual's stationary mean. A round aims this far below.
OVERHEAD, UNDERSHOOT = 1.8, 0.75
# At first a box may add this share of the reward's size. Later the noise may add NOISE_SHARE of a
# cell's error, and a level moves within these limits in a round.
FIRST_TOLERANCE, NOISE_SHARE, LEVEL_MOVES = 1e-4, 0.35, (-2, 12)
# The operations of a cell, besides those of its boxes: its quadrature and the linear algebra, by
# the number of axes.
CELL_COSTS = {1: 20_000, 2: 4000}
# A box of noise may always add this share of the residual's mean, by the number of draws.
LEAST_TOLERANCES = (1e-4, 2e-4, 2e-5)

# --- Regeneration (regeneration.py) ---

# Intervals to try: their centres' quantiles, and their half-widths in units of the draw's scale.
CENTRES, HALF_WIDTHS = (0.5, 0.8), (0.4, 1.0)
# A target that is hit less often than this is of no use.
LEAST_CHANCE = 1e-3
# A proof that finds this share of the chance is good enough.
ENOUGH_CHANCE = 0.25
# A box of noise may add this share of the chance; and the level that a contraction needs.
CHANCE_TOLERANCE, CONTRACTION_LEVEL = 2.0**-9, 14
# States and steps of the iteration for the norm's weights.
NORM_STATES, NORM_STEPS = 400, 300
