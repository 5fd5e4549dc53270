"""Time the first run after an install against later ones.

    python benchmarks/first_run.py [VENV]

Installs this clone into a new virtual environment, unless one that holds Comity is given. Each command
starts with an empty kernel cache. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import time
import venv
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
COMMANDS = (["check", "What a stup1d m0r0n."], ["score", "examples/comments.csv"])
LATER_RUNS = 3


def seconds(command: list[str | Path], cache: str) -> tuple[float, float]:
    """Return a command's wall-clock time and CPU time."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache, "PYTHONPATH": ""}
    began, before = time.perf_counter(), os.times()
    subprocess.run(command, cwd=ROOT, env=environment, check=True, capture_output=True)
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - began, used


def main() -> None:
    with TemporaryDirectory() as work:
        folder = Path(sys.argv[1]).absolute() if sys.argv[1:] else Path(work, "venv")
        if not sys.argv[1:]:
            venv.create(folder, with_pip=True)
            wall, cpu = seconds([folder / "bin" / "pip", "install", "."], work)
            print(f"pip install .: {wall:.0f} s, {cpu:.0f} s of CPU")
        for arguments in COMMANDS:
            command, cache = [folder / "bin" / "comity", *arguments], str(Path(work, arguments[0]))
            first, *later = (seconds(command, cache) for _ in range(1 + LATER_RUNS))
            for kind, name in enumerate(("wall-clock", "CPU")):
                usual = median(run[kind] for run in later)
                times = f"first {first[kind]:.2f} s, later {usual:.2f} s, ratio {first[kind] / usual:.1f}"
                print(f"comity {arguments[0]}, {name}: {times}")


if __name__ == "__main__":
    main()
