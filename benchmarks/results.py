"""The one file of measured figures. The quality and speed benchmarks write it, and `publish.py` reads it."""

import argparse
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from comity.atomic import replacing

PUBLISHED = Path(__file__).with_name("results.json")
MODES = ("fast", "balanced", "accurate")
DETOXIFY, PROFANITY_CHECK, PERSPECTIVE = "Detoxify", "alt-profanity-check", "Perspective"
ONE_THREAD = "fast, one thread"

Results = dict[str, Any]


def read(path: Path = PUBLISHED) -> Results:
    return json.loads(path.read_bytes()) if path.exists() else {"format": 1, "quality": {}, "speed": {}}


def write(results: Results, path: Path) -> None:
    # Each list of numbers takes one line, so that a change to the file is easy to review.
    text = json.dumps(results, indent=1, ensure_ascii=False)
    text = re.sub(r'\[\n[^"\[\]{}]*\]', lambda match: json.dumps(json.loads(match[0])), text)
    with replacing(path) as file:
        file.write(f"{text}\n".encode())


def add_save_option(parser: argparse.ArgumentParser) -> None:
    about = f"also store the figures, by default in {PUBLISHED.name}"
    parser.add_argument("--save", type=Path, nargs="?", const=PUBLISHED, metavar="FILE", help=about)


def is_published(path: Path | None) -> bool:
    return path is not None and path.resolve() == PUBLISHED.resolve()


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def quality_cells(row: dict[str, Any], columns: Sequence[str]) -> list[str]:
    figures = (row["figures"].get(name, []) for name in columns)
    return [row["title"], *(", ".join(format(number, row["form"]) for number in each) for each in figures)]
