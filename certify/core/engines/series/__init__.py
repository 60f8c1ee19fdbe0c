"""The engine of series: one step of a chain on a line, enclosed at high order.

docs/high-order.md has the proofs.
"""
