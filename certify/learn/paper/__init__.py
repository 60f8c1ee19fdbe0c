"""The papers' own training: a sigmoid network, double sampling and Adam."""
