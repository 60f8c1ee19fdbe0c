"""The constants of the search. They decide how tight a bound is and what it costs, never its truth.

Costs count interval operations, not seconds, so that a seed reproduces its run.
"""

# The guide. A check partitions the noise again with these, so a change can leave a released
# certificate inconclusive. A box is split only if its error from the noise exceeds a multiple of
# its error from the cell's width, since no partition removes the second.
SPLIT_RATIO_ALONE = 0.4  # that multiple, with one noise coordinate
SPLIT_RATIO_EACH = 0.55  # and per coordinate with more, where a finer partition costs more
FLAT_SPREAD = 0.58  # deviation over radius on a flat box; also used on a tail, to get it split
FIXED_JUMP_WEIGHT = 0.02  # of a jump that the noise does not move, since the expectation jumps too

# The choice of method.
BOXES_PER_COORDINATE = 64  # what a partition typically needs along one continuous coordinate
MOST_BOXES = 64**3  # with more for each cell, sampling is cheaper

# The budget.
BUDGET = 2e9  # for one search at effort 1: some seconds
ROUND_COST = 2e5  # Python's overhead, so that many small rounds also use the budget up
BOX_COST, MAP_COST = 40, 60  # the overhead of one box of noise, and of one random map
TEST_COST = 1 / 3  # the share of the later test's maps that a pilot is charged for
MOST_CELLS, MOST_CELL_SIDES = 3_000_000, 12_000_000  # keep a cover within memory

# A round refines the worst cells only, since what it finds may make the others good enough.
ROUND_SHARE_OF_REST, ROUND_SHARE_OF_BUDGET = 1 / 12, 1 / 100  # it may spend the larger of these
ROUND_SHARE_OF_CELLS, SMALL_ROUND = 2 / 3, 128  # of the failing cells; a few are all refined
PROBES = 12  # single states scored every other round, to learn what no cover can beat
PROBE_DOUBT = 6  # a probe's score may yet fall by this multiple of its estimated noise error
NARROWEST = 1e-13  # relative width of a cell; below it rounding outweighs a halving

# Levels. A cell goes up a level if its noise error exceeds a multiple of its state error.
BOXES_PER_SLACK = 8  # at first, a box may add the goal's slack divided by this
MOST_FIRST_LEVEL, MOST_ADDED_LEVELS = 100, 24  # keep levels within what a cover can store
DEEPEN_RATIO_ALONE, DEEPEN_RATIO_EACH = 0.5, 0.8  # as for the guide: more coordinates cost more
DEEPEN_RATIO_SAMPLED = 1.5  # twice the maps cost as much as a halving, and gain less
FIRST_SAMPLED_LEVEL, LAST_SAMPLED_LEVEL = 9, 20  # a check's later looks need six levels more

# The pilot.
PILOT_RISK_SHARE = 1 / 32  # about what one look at one statement will get of the run's risk
FEWEST_PILOT_MAPS = 2048  # before a variance is believed
PILOT_STOP_RATIO = 0.5  # stop once the variance's term is under this share of the range's
MAPS_FOR_STATE_ERROR = 256  # enough to tell which axis to halve
SAMPLED_MARGIN = 0.1  # of a goal's slack, added to a forecast so that fresh draws confirm it

# --- Linear algebra for listed states (linear.py) ---

# A narrow band is factored by LAPACK, several times faster than by SuperLU, if it fits in memory.
WIDEST_BAND, BAND_NUMBERS = 48, 1 << 26
# A state is a hub if it has more neighbours than this times the root of the number of states.
HUB = 10
# An iteration is expected to cost so many passes for each level of the graph. It is given up at
# PATIENCE times that, plus FEWEST_PASSES, and after RESTARTS breakdowns.
PASSES_A_LEVEL, PATIENCE, FEWEST_PASSES, RESTARTS = 4, 2, 200, 3
# No iteration passes over more entries than this, which takes about a minute.
ITERATED = 10**10
# SuperLU's `relax` and `panel_size`. Its defaults are no faster, and take far more memory.
SUPERNODES = (4, 4)
# The residual at which an iteration stops. The engine's own refinement does the rest.
RESIDUAL = 1e-8
# With a wider cut, or more states, sparse factors would not fit in 4 GB.
WIDEST_CUT, MOST_FACTORED = 5000, 2_000_000
# The steps of the walk that looks for an often visited state.
WALK_A_STATE, LONGEST_WALK = 64, 1 << 20
