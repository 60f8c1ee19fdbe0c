"""The cache of compiled functions survives damage and can be shared."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from certify.core.tape.cache import compiled, folder, sources


def double(x):
    return 2 * x


def load():
    """The function as a new process would meet it."""
    return compiled("f8(f8)")(double)


def files():
    return {path: path.stat().st_mtime_ns for path in folder().rglob("*.nb?")}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CERTIFY_CACHE", str(tmp_path / "cache"))


def test_the_hash_covers_helpers_and_constants_wherever_they_are(tmp_path):
    file = tmp_path / "loop.py"
    file.write_text(
        "from certify.simulation import (\n    evaluate,\n)\nimport certify.case.limits\n"
    )
    found = {"/".join(source.parts[-2:]) for source in sources(file)}
    assert found >= {"simulation/evaluate.py", "case/limits.py", "tape/native.py"}
    assert found >= {"operators/elementary.py", "interval/rounding.py", f"{tmp_path.name}/loop.py"}


def test_a_sound_cache_is_reused():
    assert load()(2.0) == 4
    before = files()
    assert load()(3.0) == 6
    assert before and files() == before


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi", "seal"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9] + bytes(9)])
def test_a_damaged_cache_is_rebuilt(pattern, damage):
    load()(1.0)
    (path,) = folder().rglob(pattern)
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    assert load()(2.0) == 4
    assert path.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert load()(2.0) == 4


def test_two_processes_share_one_cache():
    tests = Path(__file__).parent
    command = [sys.executable, "-c", f"from {Path(__file__).stem} import load; print(load()(4.0))"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tests), str(tests.parent)])}
    runs = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    assert [run.communicate()[0].strip() for run in runs] == [b"8.0"] * 2
    before = files()
    assert len(before) == 2
    assert subprocess.check_output(command, env=environment).strip() == b"8.0"
    assert files() == before


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_cache_without_locks_is_done_without(monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    assert load()(2.0) == 4
    assert not files()
