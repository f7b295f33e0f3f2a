"""Builds the example that uses the library as another project would."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
CONSUMER = ROOT / "examples/consumer"


def run(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_run_consumer(directory, *options):
    run("cmake", "-S", CONSUMER, "-B", directory, "-GNinja", *options)
    run("cmake", "--build", directory)
    assert run(directory / "from_cpp").startswith("best first: 1 3 2 0\n")
    assert run(directory / "from_c").startswith("1 3 2 0\n")
