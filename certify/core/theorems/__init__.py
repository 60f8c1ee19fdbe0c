"""One file for each kind of claim: its premises, its inequalities and its derivation."""
