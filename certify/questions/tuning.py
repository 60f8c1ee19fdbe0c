"""The tuning constants that several questions share. Each question's package has its own as well.
A poor value loosens a bound, but cannot make it false."""

# --- Shares of the time that is left when a stage begins; verification gets the rest ---

# The pilot, training, and the simulations that check an estimate.
PILOT_SHARE, TRAINING_SHARE, ESTIMATE_SHARE = 0.2, 0.3, 0.3
# The papers' algorithms train by stochastic gradients, which is slower.
PAPER_SHARE = 0.6

# --- Linear equations (sides.py) ---

# Next states from each training state, by dimension and in any higher one, where states are many.
NEXT_STATES, FEWEST_NEXT_STATES = {1: 1024, 2: 192}, 64
# A second fit has this multiple of the first's knots and next states. Their difference measures the
# error of the finer. A finer second fit is affordable in one dimension only.
FINER_FIT, COARSER_FIT = 1.7, 0.6
# A one-sided witness's residual counts this much on its harmless side, to keep the bound tight.
ONE_SIDED_WEIGHT = 0.1

# --- Estimates ---

# The steps for which the effect of a rare draw is followed. They bound the cost of that check.
LONGEST_EFFECT = 256
# With `--method paper`, a network is refused if its relative error exceeds this.
POOR_FIT = 0.2
