"""Seeded cases of every kind, each judged against an answer from outside the package."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from benchmarks.harness import Options, Outcome
from benchmarks.soundness import deck, trial
from benchmarks.soundness.summary import summarise

_QUICK = 4  # cases
_OPENING = b'{"family": '  # of every line


def _finished(path: Path) -> dict[deck.Name, trial.Trial]:
    """The cases in the file. A last line that a kill left unfinished is removed."""
    with path.open("a+b") as file:
        file.seek(0)
        *lines, unfinished = file.read().split(b"\n")
        trials = [trial.Trial(**json.loads(line)) for line in lines]
        if not _OPENING.startswith(unfinished[: len(_OPENING)]):
            raise ValueError("it holds something else")
        file.truncate(file.tell() - len(unfinished))
    return {found.name: found for found in trials}


def measure(options: Options) -> Outcome:
    names = list(islice(deck.names(), options.chains or (_QUICK if options.quick else deck.SIZE)))
    path = options.resume or options.scratch / "soundness.jsonl"
    try:
        done = _finished(path)
    except (OSError, TypeError, ValueError) as error:
        return Outcome("No case was run.", (f"{path} cannot hold the results: {error}",))
    for k, name in enumerate(names, 1):
        if name not in done:
            print(f"{k} of {len(names)}: {name}", file=sys.stderr, flush=True)
            done[name] = trial.run(name, options.out)
            with path.open("a") as file:
                file.write(json.dumps(asdict(done[name])) + "\n")
    return summarise([done[name] for name in names])
