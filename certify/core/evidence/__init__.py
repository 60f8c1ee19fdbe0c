"""What a certificate is made of, and the audit that establishes its inequalities."""

from certify.core.evidence.audit import Audit, Charge, Refuted, charges
from certify.core.evidence.model import (
    Reader,
    StoredModel,
    StoredNoise,
    Writer,
    loaded_noise,
    safe_names,
    stored_ends,
)
from certify.core.evidence.records import (
    Drift,
    Entry,
    Index,
    Interval,
    Moderate,
    Proof,
    Record,
    Section,
    StoredWitness,
)
