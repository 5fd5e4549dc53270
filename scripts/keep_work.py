"""Copy a run's work folder in a form that is small enough to commit, and from which the run resumes.

    python scripts/keep_work.py runs/work recipes/bundled/work

The teacher and its logits are copied as they are. Each student keeps its weights, in float16, and loses its
optimiser's state. The run may go on meanwhile. To resume elsewhere, copy the second folder to the first.
"""

import argparse
import shutil
from pathlib import Path

from comity.training.fitting.checkpoint import shrink


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("kept", type=Path)
    options = parser.parse_args()
    if options.work.resolve() == options.kept.resolve():
        parser.error("the two folders are the same")

    for file in sorted(options.work.rglob("*.safetensors")):
        copy = options.kept / file.relative_to(options.work)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.parent != options.work or file.name.startswith("teacher-"):
            shutil.copyfile(file, copy)
        elif not file.name.startswith("answers-"):  # A student's own, which take only minutes.
            shrink(file, copy)


if __name__ == "__main__":
    main()
