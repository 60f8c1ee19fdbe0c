"""Certificates: the file format, the theorems and the checker."""
