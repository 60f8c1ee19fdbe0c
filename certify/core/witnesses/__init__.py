"""The functions whose drift is verified."""

from certify.core.witnesses.table import TableWitness, displacement
from certify.core.witnesses.witness import Witness
