"""CSV files as people save them give the right numbers, or a message that names the cause."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import certify
from certify.api import load_case
from certify.case.files import Files
from certify.case.tables import read_columns
from certify.core import InputError
from certify.report.markdown import report
from certify.results.answers import Run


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
        ("dose;y\n1,234;2\n", "row 2, column 'dose': '1,234' may have"),
        ("dose;y\n1.234;2\n", "row 2, column 'dose': '1.234' may have"),
        ("dose;y\n0,5;2\n1.234;2\n", 'add decimal = ","'),
        ("dose;y\n0,5;2.5\n", "decimal mark"),
        ("id,dose,y\na,1,2\nTotal,1,2\n", "row 3 looks like a total"),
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
    (tmp_path / "t.csv").write_bytes(bytes(range(32)))
    with pytest.raises(InputError, match="not text in UTF-8"):
        Files(tmp_path).read("t.csv", 1000)
    with pytest.raises(InputError, match="the limit is 3"):
        Files(tmp_path).read("t.csv", 3)


@settings(deadline=None, derandomize=True)
@given(st.text('y01.,;e-"\t\r\n\0 '))
def test_generated_input_gives_a_table_or_an_input_error(text):
    with contextlib.suppress(InputError):
        read_columns("y" + text, ["y"])


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('y,note\n1,\n5,"same\n6,\n8,\n', 3),
        ('y,note\n1,"same\n5,\n6,"same\n8,\n', 2),
        ('y,note\n1,a\n5,"\n6,"\n8,\n', 3),
        ('y,note\n1,"a\n5,\n6,12"\n', 2),
        ('y,note\n1,"\nNA,"\n', 2),
        ('note;y\na;1\n";5,5\n";6\n', 3),
        ('who,y,note\n"Roe, J",1,"\nDoe,5,"\n', 2),
        ('y,"note\n1,\n5,"\n6,\n', 1),
        ('"y,note\n1,\n5,\n', 1),
        ('a,y,b,c\n",1,",5\n', 2),
        ('y,note\n1,"same\n' + "5,\n" * 50_000, 2),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_stray_quote_that_would_lose_data_names_its_row(text, row):
    with pytest.raises(InputError, match=f"row {row} .*quote"):
        read_columns(text, ["y"])


@pytest.mark.parametrize(
    "text",
    [
        'y,note\n1,"late, and\n\nthe ""second"" van"\n5,\n',
        'note,y\r\n"two\r\nlines",1\r\n,5\r\n',
        'y,"note\n(free text)"\n1,\n5,\n',
        'y,note\n1,a 12" pipe\n5,"Big" order\n',
        '"Trial 3\ny,note\n1,\n5,"late\n',
        'y\n"1"\n\n"5"\n',
    ],
)
def test_quotes_that_leave_no_doubt(text):
    assert read_columns(text, ["y"]).tolist() == [[1], [5]]


def test_an_empty_quoted_cell_is_a_missing_value():
    with pytest.raises(InputError, match="row 3, column 'y': the value is missing"):
        read_columns('y\n1\n""\n5\n', ["y"])


WEEK = "id,day,y\n1,Mon,3\n2,Tue,8\n3,Wed,5\n4,Thu,16\n"


@pytest.mark.parametrize(
    ("text", "row"),
    [
        *((f"{WEEK}{last}\n", 6) for last in [",Total (n=4),32", "5,Average,8", "Summe,,32"]),
        *((f"{WEEK}{last}\n", 6) for last in [",,8", "Keskiarvo,x,8", ",Median,6.5", "5,Total,9"]),
        (f"{WEEK}5,Week 1 total,32\n6,Mon,4\n", 6),
        ("day,y\nMean of all,4\nMon,3\nTue,5\n", 2),
        ("y\n3\n8\n5\n16\n32\n", 6),
        ("y\n3\n8\n6\n16\n8.25\n", 6),
        ("y\n3\n8\n5\n16\n32\n8\n", 6),
        ("y\n3.17\n8.42\n5.09\n16.6\n8.32\n", 6),
        ("y,note\n" + "1,Average\n2,Good\n" * 500 + "1.5,Mean\n", 1002),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_summary_names_its_row(text, row):
    with pytest.raises(InputError, match=f"row {row} looks like a total"):
        read_columns(text, ["y"])
    assert len(read_columns(text, ["y"], check_summaries=False)) == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "y\n1\n2\n3\n",
        "y\n1\n1\n2\n3\n5\n8\n",
        "y\n0\n0\n1\n0\n1\n",
        "y\n4\n4\n4\n4\n",
        "y\n100\n300\n100\n300\n200\n",
        "y\n-1\n1\n-2\n2\n0\n",
        "film,year,y\nAlien,1979,8\nHeat,1995,6\nTotal Recall,,9\n",
        "rating,y\nGood,4\nPoor,2\nAverage,3\nGood,9\nAverage,1\n",
        "film,y\nAlien,8\nHeat,6\nUp,8\nTotal Recall,7\n",
        "who,y\nAnn,1\nBob,0\nCy,1\n,1\n",
        "name,y\nAnn,4\nBob,2\nMax,9\n",
    ],
)
def test_data_is_not_taken_for_a_summary(text):
    expected = [float(line.split(",")[-1]) for line in text.splitlines()[1:]]
    assert read_columns(text, ["y"]).ravel().tolist() == expected


@pytest.mark.parametrize("text", ["y\tz\n1.234\t0,5\n", 'y,z\n1.234,1\n7,"2,5 kg"\n'])
def test_decimal_commas_in_another_column_raise_doubt(text):
    with pytest.raises(InputError, match=r"row 2, column 'y': '1\.234' may have"):
        read_columns(text, ["y"])


def test_commas_in_notes_raise_no_doubt():
    assert read_columns("y\tnote\n1.234\tlate, again\n", ["y"]).item() == 1.234


def test_numbers_are_rounded_correctly():
    values = np.random.default_rng(0).standard_cauchy(2000) ** 9
    text = "\n".join(["y", *map(str, values)])
    assert np.array_equal(read_columns(text, ["y"])[:, 0], values)


def test_too_many_numbers_are_refused_before_any_is_read():
    text = "x,y\n1,2\n\n\n3,oops\n"
    with pytest.raises(InputError, match="more than 1 rows"):
        read_columns(text, ["x", "y"], room=3)
    assert read_columns(text, ["x", "x"], room=4).tolist() == [[1, 1], [3, 3]]


def load_with(case, data, table):
    case.write_text(f"{case.read_text()}\n[data]\n{data}")
    (case.parent / "t.csv").write_text(table)
    return load_case(case)


def test_decimal_commas_in_another_entry_raise_doubt(autoregression):
    data = 'p = {file = "t.csv", columns = "p", decimal = ","}\nq = {file = "t.csv", columns = "q"}'
    with pytest.raises(InputError, match=r"row 2, column 'q': '1\.234' may have"):
        load_with(autoregression, data, "p\tq\n5.678\t1.234\n")


def test_the_report_shows_the_shapes_of_the_data(autoregression):
    data = 'p = {file = "t.csv", columns = ["p", "q"], check_summaries = false}'
    from_toml = load_with(autoregression, data, "p,q\n1,2\n2,3\n4,5\n7,10\n")
    chain = certify.Chain(lambda x: x / 2, state={"x": [0, 1]}, data={"p": [[1, 2]] * 4})
    for case in (from_toml, chain.case(convergence={})):
        model = report(Run(case, {}), "").partition("## Model")[2].partition("\n## ")[0]
        assert "| p | 4 x 2 |" in " ".join(model.split())


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        ("", "cp1252"),
        *((mark, code) for mark in ("", "\ufeff") for code in ("utf-8", "utf-16-le", "utf-16-be")),
    ],
)
def test_every_file_of_a_case_is_decoded(tmp_path, mark, encoding):
    texts = {
        "t.csv": "durée €\r\n1\r\n5\r\n",
        "m.py": "import certify\r\nc = certify.Chain(lambda x: x / 2, {'x': [0, 1]}, title='Été')",
        "c.toml": 'python = "m.py:c"\r\ndata.d = {file = "t.csv", columns = "durée €"}\r\n'
        '[poisson]\r\nreward = "sum(d)"\r\n',
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes((mark + text).encode(encoding))
    case = load_case(tmp_path / "c.toml")
    assert (case.title, case.questions["poisson"].reward.data) == ("Été", 6)
