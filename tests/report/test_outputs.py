import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from filelock import SoftFileLock

from certify import report
from certify.core import InputError
from certify.report.outputs import Document, prepare, publish, published, withdraw

OLD = Document("report.md", "old", {"old.png": b"old", "both.png": b"old", "cert.json": b"old"})
NEW = Document("report.md", "new", {"both.png": b"new", "cert.json": b"new"})
UNCERTIFIED = Document("report.md", "new", {"both.png": b"new"})
KILLED = """
import os, pathlib, sys
from certify.report.outputs import Document
from certify.report.outputs import publish
rename, calls = os.replace, iter(range({step}))
os.replace = lambda *paths: os._exit(9) if next(calls, None) is None else rename(*paths)
publish({document!r}, pathlib.Path(sys.argv[1]))
"""


def contents(directory):
    """The first line of each visible file."""
    return {p.name: p.read_bytes().split(b"\n")[0] for p in directory.glob("[!.]*")}


def whole(document):
    return {document.name: document.text.encode(), **document.files}


def fail_once(patch, name, step, error):
    real, calls = getattr(os, name), iter(range(1000))

    def failing(*arguments):
        if next(calls) == step:
            raise error
        return real(*arguments)

    patch.setattr(os, name, failing)


@pytest.mark.parametrize("new", [NEW, UNCERTIFIED, OLD])
def test_only_our_own_files_are_replaced(tmp_path, new):
    publish(OLD, tmp_path)
    (tmp_path / "notes.png").write_text("mine")
    publish(new, tmp_path)
    assert contents(tmp_path) == {**whole(new), "notes.png": b"mine"}
    assert published(tmp_path, "report.md") == new
    assert not list(tmp_path.glob(".*pending"))


@pytest.mark.parametrize("name", ["report.md", "certificate.json", "convergence-bound.png"])
def test_a_foreign_file_in_the_way_is_refused(tmp_path, made_run, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        report.write(made_run, tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_footer_cannot_claim_files_elsewhere(tmp_path):
    (tmp_path / "keep").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.md").write_text(f"<!-- certify edition {'0' * 16}: ../keep -->\n")
    with pytest.raises(InputError):
        publish(NEW, tmp_path / "out")
    assert (tmp_path / "keep").exists()


@pytest.mark.parametrize("step", range(3))
def test_a_full_disk_leaves_the_previous_files(tmp_path, monkeypatch, step):
    publish(OLD, tmp_path)
    fail_once(monkeypatch, "fsync", step, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(InputError, match="No space left"):
        publish(NEW, tmp_path)
    assert contents(tmp_path) == whole(OLD)


@pytest.mark.parametrize("new", [NEW, UNCERTIFIED])
@pytest.mark.parametrize("step", range(6))
def test_an_interrupt_leaves_one_whole_set(tmp_path, monkeypatch, step, new):
    publish(OLD, tmp_path)
    fail_once(monkeypatch, "replace", step, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        publish(new, tmp_path)
    assert contents(tmp_path) in (whole(OLD), whole(new))


@pytest.mark.parametrize("step", range(7))
def test_a_kill_never_mixes_two_runs_and_loses_nothing(tmp_path, step):
    publish(OLD, tmp_path)
    script = KILLED.format(step=step, document=NEW)
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    left = contents(tmp_path)
    assert set(left.values()) == {left["report.md"]}
    prepare(tmp_path, "report.md")
    assert contents(tmp_path) == whole(OLD if left["report.md"] == b"old" else NEW)


def test_runs_into_one_directory_take_turns(tmp_path):
    def write_and_read(i):
        publish(Document("report.md", str(i), {f"{i}.png": b"", "c.json": b"%d" % i}), tmp_path)
        return published(tmp_path, "report.md")

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(12)))
    assert len(contents(tmp_path)) == 3


def test_a_run_that_certifies_nothing_removes_the_old_certificate(tmp_path, made_run):
    page, certificate = report.write(replace(made_run, certificate={"version": 1}), tmp_path)
    assert certificate.exists()
    assert report.write(made_run, tmp_path) == (page, None)
    assert set(contents(tmp_path)) == {
        "report.md",
        "convergence-bound.png",
        "convergence-bound.csv",
    }


def test_only_our_own_files_are_withdrawn(tmp_path):
    publish(OLD, tmp_path)
    (tmp_path / "notes.md").write_text("mine")
    for name in ("report.md", "notes.md", "absent.md"):
        withdraw(tmp_path, name)
    assert contents(tmp_path) == {"notes.md": b"mine"}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks(tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    publish(OLD, tmp_path)
    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr("certify.report.outputs._MARKER_SECONDS", 0)
    publish(NEW, tmp_path)
    with SoftFileLock(tmp_path / ".certify.busy"), pytest.raises(InputError, match="in use"):
        publish(OLD, tmp_path)
    assert contents(tmp_path) == whole(NEW)
