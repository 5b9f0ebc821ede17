"""Real processes for the tests of signals and clusters."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WDMM = ("-c", "from wdmm_cli.cli.main import main; main()")


@contextmanager
def python(*arguments, **options):
    """A Python process that can import these tests, and that is killed when the block ends."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, patience=120):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
