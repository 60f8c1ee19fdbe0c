"""CSV files as people save them give the right numbers, or a message that names the cause."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certify.case.files import Files
from certify.case.tables import read_columns
from certify.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "dose,y\n0.5,1\n-1250.25,0\n",
        "\ufeffdose,y\r\n0.5,1\r\n-1250.25,0\r\n",
        "dose;y\n0,5;1\n-1250,25;0",
        "y\tnote\tdose\n1\ta, b\t.5\n0\t\t-1.25025E3\n",
        "Trial 3, dose by y\n\n Dose , Y ,\n0.5, 1,\n,,\n\n\N{MINUS SIGN}1250.25 ,0,\n",
        'dose,y\n"0,5",1\n"-1250,25",0\n',
        "sep=;\ndose;y\r0.5;1\r-1250.25;0\r",
    ],
)
def test_forms_of_one_table(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_columns(Files(tmp_path).read("t.csv", 1000), ["dose", "y"])
    assert table.tolist() == [[0.5, 1], [-1250.25, 0]]


def test_one_column_keeps_its_decimal_commas():
    assert read_columns("y\n0,5\n2\n", ["y"]).tolist() == [[0.5], [2]]


def test_exact_case_tells_columns_apart():
    assert read_columns("X,x\n1,2\n", ["x", "X"]).tolist() == [[2, 1]]


@pytest.mark.parametrize(("decimal", "expected"), [(".", 1.234), (",", 1234)])
def test_a_stated_decimal_mark_settles_doubt(decimal, expected):
    assert read_columns("x;y\n1.234;1\n", ["x"], decimal).item() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dose,y\n1,2\n\n3,\n", "row 4, column 'y': the value is missing"),
        ("dose,y\nNA,2\n", "row 2, column 'dose': the value is missing"),
        ("dose,y\n1_0,2\n", "not a finite number"),
        ("dose,y\n1e999,2\n", "not a finite number"),
        ("dose,y\n0,5,2\n", "row 2 has 3 cells"),
        ("dose;y\n1,234;2\n", "row 2: '1,234' may have"),
        ("dose;y\n1.234;2\n", "row 2: '1.234' may have"),
        ("dose;y\n0,5;2\n1.234;2\n", 'add decimal = ","'),
        ("dose;y\n0,5;2.5\n", "decimal mark"),
        ("id,dose,y\na,1,2\nTotal,1,2\n", "row 3 is labelled as a total"),
        ("doses,y\n1,2\n", "did you mean 'doses'"),
        ("dose,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("dose,y\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_messages(text, message):
    with pytest.raises(InputError, match=message):
        read_columns(text, ["dose", "y"])


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "t.csv").write_bytes("y\ncafé".encode("cp1252"))
    with pytest.raises(InputError, match="line 2 is not UTF-8"):
        Files(tmp_path).read("t.csv", 1000)
    with pytest.raises(InputError, match="the limit is 3"):
        Files(tmp_path).read("t.csv", 3)


@settings(deadline=None, derandomize=True)
@given(st.text('y01.,;e-"\t\r\n\0 '))
def test_generated_input_gives_a_table_or_an_input_error(text):
    with contextlib.suppress(InputError):
        read_columns("y" + text, ["y"])
