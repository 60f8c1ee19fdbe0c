"""The `certify` command, measured in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import CASES, Options


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> dict[str, Any]:
        if self.code == 2 or not self.stdout:
            raise RuntimeError(f"certify exited with {self.code}:\n{self.stderr}")
        return dict(json.loads(self.stdout))


def python(*arguments: object, cache: Path | None = None) -> Measured:
    meter = [sys.executable, "-I", str(Path(__file__).with_name("meter.py"))]
    environment = os.environ | ({"CERTIFY_CACHE": str(cache)} if cache else {})
    line = [*meter, sys.executable, *map(str, arguments)]
    return Measured(*json.loads(subprocess.check_output(line, env=environment)))


def certify(*arguments: object, cache: Path | None = None) -> Measured:
    return python("-m", "certify", *arguments, cache=cache)


def run(case: Path, out: Path, *flags: object, cache: Path | None = None) -> Measured:
    return certify("run", case, "--out", out, "--json", *flags, cache=cache)


def warm(options: Options) -> None:
    """Fill the cache of compiled functions, unless this is only a smoke test."""
    if not options.quick:
        run(CASES / "logistic_sgd.toml", options.scratch / "warm", "--effort", 0.1)
        run(CASES / "bernoulli_poisson.toml", options.scratch / "warm")
