"""Outward-rounded interval arithmetic."""
