"""What a certificate is made of, and the audit that establishes its inequalities."""

from certify.core.evidence.audit import Audit, Refuted
from certify.core.evidence.model import Reader, StoredModel, StoredNoise, safe_names, stored_domain
from certify.core.evidence.records import (
    Charge,
    Drift,
    Index,
    Interval,
    Moderate,
    Proof,
    Record,
    StoredWitness,
    increasing,
    intervals,
    require,
)
from certify.core.evidence.rows import Writer, read_nodes
from certify.core.evidence.section import Derivation, Section
