"""Runs the command in its arguments, and prints its output, wall time and peak memory as JSON.

A child's peak memory starts at its parent's, so the parent has to be this small script.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    done = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - began
    unit = 1 if sys.platform == "darwin" else 1024
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e6
    print(json.dumps([seconds, megabytes, done.returncode, done.stdout, done.stderr]))
