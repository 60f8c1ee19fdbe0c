"""On a first run, a second process compiles the other usual functions, while the run itself
compiles the interval interpreter. They meet at the cache's locks, so neither depends on the other.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from certify.core import runtime
from certify.core.engines.cells.accumulate import accumulate
from certify.core.tape.cache import is_kept, keep
from certify.core.tape.enclose import enclose
from certify.search.refinement import choose_splits
from certify.simulation.draws import uniform
from certify.simulation.evaluate import evaluate


@contextmanager
def second_compiler(threads: int | None) -> Iterator[None]:
    """Nothing is started if the functions are compiled already, or there is only one core."""
    with ExitStack() as stack:
        with suppress(OSError):
            if (threads or runtime.cores()) > 1 and not is_kept(enclose):
                quiet, paths = subprocess.DEVNULL, {"PYTHONPATH": os.pathsep.join(sys.path)}
                command = [sys.executable, "-P", "-m", __name__]
                child = subprocess.Popen(
                    command, stdin=quiet, stdout=quiet, stderr=quiet, env=os.environ | paths
                )
                stack.enter_context(child)
                stack.callback(child.kill)  # files that it leaves unsealed are rebuilt
        yield


if __name__ == "__main__":
    for function in (evaluate, uniform, choose_splits, accumulate):
        keep(function)
