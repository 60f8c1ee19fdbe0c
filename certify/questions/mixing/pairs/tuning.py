"""The constants that size a sampler's pilot and its proof. None of them can affect the truth.

Work is counted in instructions of a tape, of which a core runs about 500 million a second.
"""

STEP_WORK = 200_000  # the fixed work of one step of a block, however few its paths
PILOT_WORK = 5e8  # buys a larger pilot, if each pair takes TYPICAL_STEPS
TYPICAL_STEPS = 100
MOST_PILOT_WORK = 1.5e10  # the pilot gives up after this
WANTED_WORK = 2e9  # buys more trials than the fewest, and so a tighter bound
MOST_WORK = 1e11  # no proof is tried that would take more

# Pairs, as multiples of 1 / tolerance. The bound holds where the share that is still apart is 0.3
# of the tolerance with the fewest, and 0.8 of it with the most.
FEWEST_PAIRS, MOST_PAIRS = 36, 400
FEWEST_PILOT_PAIRS, MOST_PILOT_PAIRS = 4, 20
FEWEST_TRIALS = 1024  # of any kind, so that a large tolerance still gets a tight bound
MOST_TRIALS = 1 << 23

ENOUGH_MET = 1 / 4  # of the tolerance: the pilot ends when so few pairs are apart
MOST_APART = 0.85  # of the tolerance: with more pairs apart at its end, no proof is tried
PATIENCE = 2048  # steps, after which the pilot goes on only while it makes progress
MOST_STEPS = 100_000  # for the pilot; a proof may take HORIZON times as many
HORIZON = 4  # a proof follows its pairs this many times as long as the pilot did

BLOCK_WORK = 10  # a block's paths should cost at least this many times its fixed work
MOST_BLOCKS = 16  # unless they would be too large; it is the most workers that one proof can use
BLOCK_NUMBERS = 1 << 18  # in one array of a block, so that it stays near the cache
PILOT_BLOCKS = 8  # a pilot holds its pairs at once, so it has at most this many blocks of them

TRIAL_CANDIDATES = 1024  # at once, that measure how often an envelope accepts
FEWEST_ACCEPTED, MOST_TRIAL_CANDIDATES = 8, 1 << 16  # enough to size a proof, or to refuse it
GOOD_ACCEPTANCE = 0.05  # shells that accept more are preferred to cells
NEWTON_STEPS, HALVINGS = 200, 60  # to the mode; far more than a concave target needs
SETTLED = 1e-10  # a gain in log density at which Newton's method has arrived
RIDGE = 1e-12  # of the largest curvature; smaller ones are raised to it

FIRST_NEAR, LAST_NEAR = 1e-2, 1e-10  # in step sizes: the distances at which hmc may try to meet
NEAR_LOSS = 1 / 8  # of the tolerance: the share of such tries that may be lost

RENEWALS = 10_000  # steps that forget their start are wanted, for a rate within 5%
FEWEST_RENEWALS = 50  # with fewer the bound would be near 1
FIRST_LAG, LAG_GROWTH = 64, 4  # of a copy that stands in for a stationary one
LONGEST_LAG = 4096  # an improper target never settles, so the search for a lag must end
REGION_TRIALS = 50  # times the gap in mass over the square of its excess over the tolerance
REGION_DIGITS = 2  # beyond the leading digit of a region's width, in its ends
CLEAR_GAP = 2.5  # standard errors by which a share in the pilot must differ from another
SECOND_PILOT = 8  # times the pairs of a first pilot that could not tell, if that is cheap
