"""The constants of the search for a high-order enclosure. None can affect what is true."""

SHARE = 0.5  # of the time, so that another route can still give an estimate

# The polynomials. A density with a fractional power at an end makes u rough at many places, where
# small cells do more than a high degree.
DEGREE, ROUGH_DEGREE = 14, 7

# The error allowed to one panel of an integral. A smooth density reaches rounding at little cost.
# A rough one starts at a share of the precision, which suits a mean time of some hundreds of steps.
TOLERANCE, ROUGH_TOLERANCE_SHARE = 1e-14, 1e-4
LEAST_TOLERANCE = 1e-40  # enough for probabilities down to 1e-30
PIECE_TOLERANCE = 4.0  # times the tolerance; a piece with a worse panel is halved

# Where an order or a condition changes is found by cutting intervals into parts.
PARTS = 16  # more parts take fewer rounds, each of which costs some milliseconds
SLIVER = 2.0**-46  # of the range's largest end: 64 doubles, which is clear of rounding
MOST_UNDECIDED = 1500  # intervals; more mean that two bounds are tied along a stretch
THIN = 256  # slivers; a thin cell grows by one or two each time that it is followed back a step
WIDENINGS = 4  # of thin cells; more mean that steps without a draw lead round in a cycle
GRADES = 5  # halvings towards such a place that are made at once

# Each generation of kinks is smoother than the last, and some generations have many.
GENERATIONS, MOST_KINKS = 8, 40
FIRST_CELLS = 96  # at most; the dense equations take 0.1 s at this size
FEWEST_CELLS = 3  # so that a reward or a drift that curves is followed from the start

ROUNDS = 12  # of refinement; a smooth problem takes one or two
# While no bracket is found at all, every cell is halved, and a loose tolerance is tightened.
BLIND_HALVINGS, BLIND_TOLERANCE = 3, 1e-2
STALLS = 2  # rounds in a row that gain less than `GAIN`, after which rounding is the limit
GAIN = 0.7
SPLIT_SHARE = 0.05  # a cell is halved if it adds this share of what the worst one does
MOST_VALUES = 3e7  # in the enclosed matrix, at an effort of 1; it then takes some seconds
WIDEST = 0.01  # unless more was allowed, a wider bracket is left to the first-order cells
LAW_PRECISION = 1e-5  # of the mean time, so that small probabilities and the quantiles are sharp

# An unbounded side is cut off where the tail beyond adds little.
PILOT_DRAWS = 4096  # tell a drift of a twentieth of a step's deviation from none
TAIL_STEPS = 4.0  # deviations of a step, added to the distance from the far end to `at`
TAIL_DOUBLINGS = 7
TRUSTED = 1e-3  # the function is v wherever the tail adds less than this share of its size
