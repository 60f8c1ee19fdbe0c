"""Stored certificates stay readable. The files in data/format1 are never regenerated."""

from pathlib import Path

import pytest

from certify import check
from certify.core.certificate.format import parse, read

TESTS = Path(__file__).parents[2]


@pytest.mark.parametrize("path", sorted(TESTS.glob("data/format1/*.json")), ids=lambda p: p.stem)
def test_a_certificate_of_format_1_is_confirmed(path):
    assert check(read(path)).outcome == "confirmed"


def test_every_shipped_certificate_opens():
    paths = sorted(TESTS.parent.glob("reports/*/certificate.json"))
    assert len(paths) > 10
    assert all(parse(read(path)).sections() for path in paths)
