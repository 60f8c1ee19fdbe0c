"""`python -m certify`."""

from certify.cli import start

start()
