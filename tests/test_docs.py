"""Runs every example of the README and the docs, each page in order in a folder of its own.

A `toml` block is a case. If its first line is a comment with a file name, it is saved under that
name for the commands that follow; otherwise it is run. Every line of an `sh` block is a `certify`
command that must exit 0. Output, and whatever cannot run in a test, is fenced as `text` or `json`.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from certify.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)
INDENTED = re.compile(r"^(?: {4,}|\t)\S*(?:certify|python|pip|make|import) .*", re.MULTILINE)
NOT_RUN = {"text", "json"}


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "certify", f"fence this as text, since no test runs it: {line}"
            result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


def run_case(block):
    named = re.match(r"# (\S+\.toml)\n", block)
    file = named[1] if named else "example.toml"
    Path(file).write_text(block, encoding="utf-8")
    run_commands(f"certify {'validate' if named else 'run'} {file}")


def run_python(block):
    Path("example.py").write_text(block, encoding="utf-8")
    runpy.run_path("example.py", run_name="__main__")


RUNNERS = {"sh": run_commands, "toml": run_case, "python": run_python}


def examples(page):
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    return [(language, block) for language, block in blocks if language not in NOT_RUN]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_goes_unseen(page):
    assert {language for language, _ in examples(page)} <= set(RUNNERS)
    unfenced = FENCE.sub("", page.read_text(encoding="utf-8"))
    assert not INDENTED.findall(unfenced)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, cases, tmp_path, monkeypatch):
    shutil.copytree(cases, tmp_path / "cases")
    monkeypatch.chdir(tmp_path)
    for language, block in examples(page):
        RUNNERS[language](block)
