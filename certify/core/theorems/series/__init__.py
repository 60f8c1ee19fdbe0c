"""Claims from high-order enclosures."""
