"""`except` takes every column but those that it names."""

import pytest

from certify.api import load_case
from certify.case.tables import read_columns
from certify.core import InputError

CASE = """
[data]
X = {{ file = "t.csv", {keys} }}
[state]
x = [0, 1]
[step]
x = "x / 2"
[convergence]
"""


@pytest.mark.parametrize(
    ("text", "omitted"),
    [
        ("a,y,b\n1,0,2\n3,1,4\n", ["y"]),
        ("A trial\n\nid;a;Y;a;\nfirst;1;no;2;\nsecond;3;;4;\n", ["y", "id"]),
        ("a,b\n1,2\n3,4\n", []),
    ],
)
def test_the_other_columns_come_in_the_order_of_the_file(text, omitted):
    assert read_columns(text, omitted, others=True).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("a,y\n1,2\n", 'except = ["z"]', "column 'z'"),
        ("a,y\n1,2\n", 'except = ["a", "y"]', "leaves no columns"),
        ("a,y\nx,2\n", 'except = "y"', "row 2, column 'a'"),
        (",a,y\n0,1,2\n", 'except = "y"', "column 1 has no name"),
        ("1,2\n3,4\n", "except = []", "a header is needed"),
        ("a,y\n1,2\n", 'except = "y", columns = "a"', "exactly one of columns and except"),
        ("a,y\n1,2\n", 'decimal = "."', "exactly one of columns and except"),
        ("a,y\n1,2\n", "except = 3", "except must be a name or a list"),
        ("a,y\n1,2\n", 'exept = "y"', "except"),
    ],
)
def test_faults_are_named(tmp_path, text, keys, message):
    (tmp_path / "t.csv").write_text(text)
    (tmp_path / "case.toml").write_text(CASE.format(keys=keys))
    with pytest.raises(InputError, match=message):
        load_case(tmp_path / "case.toml")


def test_one_remaining_column_is_still_a_matrix(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,2\n5,3\n")
    (tmp_path / "case.toml").write_text(CASE.format(keys='except = "y"'))
    assert load_case(tmp_path / "case.toml").shapes == {"X": (2, 1)}
