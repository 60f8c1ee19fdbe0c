"""The functions whose drift is verified."""

from certify.core.witnesses.table import Witness, displacement
