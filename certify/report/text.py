"""Users' text, kept as text in Markdown, terminals, spreadsheets and file names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from tabulate import tabulate

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(
    r"""[\\`|#$~]
    | (?<![^\W_])_ | _(?![^\W_])  # inside a word, _ is plain
    | (?<!\s)\* | \*(?!\s)        # and so is * between spaces
    | <(?!=?\s) | &(?=\#?\w+;) | (?<=\])[(\[:]""",
    re.VERBOSE,
)
_CODE = re.compile(r"(?<!\S)(`[\w =\[\]-]+`)(?!`)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def printable(text: str) -> str:
    """The text without control characters other than tabs and newlines."""
    return _CONTROL.sub("", text)


def line(text: str) -> str:
    return " ".join(printable(text).split())


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def escape(text: str) -> str:
    """Markdown that shows the text, in a heading, a table cell or the middle of a line."""
    return _escaped(line(text))


def prose(text: str) -> str:
    """As `escape`, for the package's own sentences, whose `keys` and `--options` stay code."""
    parts = _CODE.split(line(text))
    return "".join(part if i % 2 else _escaped(part) for i, part in enumerate(parts))


def code_block(text: str) -> str:
    body = printable(text).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def image(caption: str, file: str) -> str:
    return f"![Figure]({file})\n\nFigure: {escape(caption)}"


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    links: bool = False,
    cell: Callable[[str], str] = escape,
) -> str:
    """A Markdown table of text. With `links`, the last column holds paths of our own files."""
    cells = [
        [*map(cell, row[:-1]), f"[open]({row[-1]})" if links and row[-1] else cell(row[-1])]
        for row in rows
    ]
    return tabulate(cells, [escape(name) for name in header], "github", disable_numparse=True)


def spreadsheet_cell(text: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula."""
    cell = line(text)
    return f"'{cell}" if cell.startswith(tuple("=+-@")) and not _NUMBER.fullmatch(cell) else cell


def slug(text: str) -> str:
    """A part of a file name that is safe on every system and in a link."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text).strip(".")
