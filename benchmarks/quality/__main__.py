"""Print Markdown tables of quality, with a column for each mode.

    python benchmarks/quality DATA_FOLDER [--table english] [--model my-model] [--mode fast]

The `english` and `languages` tables are for final figures: a model that is chosen by them is no longer
measured by them. Choose with `dev`.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

import english as en
import numpy as np
import other_languages as other
from sets import Bench

import comity
from comity.model import storage
from comity.training.assembly.card import table

TABLES = {
    "dev": (en.unseen, en.buried, partial(en.jigsaw, split="dev")),
    "english": (
        *(en.unseen, en.buried, en.cases, en.jigsaw, en.hatecheck, en.harmless, en.noisyhate, en.sites),
        *(en.moderation, en.toxic_spans),
    ),
    "languages": (other.sites, other.wikipedia, other.textdetox, other.hatecheck, other.examples),
}


def cell(figures: Any, form: str) -> str:
    return "" if figures is None else ", ".join(format(figure, form) for figure in np.atleast_1d(figures))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--table", action="append", choices=TABLES, help="default: english and languages")
    parser.add_argument("--model", type=Path, default=storage.BUNDLED, help="a model folder")
    parser.add_argument("--mode", action="append", choices=storage.MODES, help="default: all that it has")
    parser.add_argument("--rows", type=int, help="use a sample of each set, for a quick look")
    options = parser.parse_args()
    try:
        model = storage.read(options.model)
        modes = options.mode or list(model.modes)
        bench = Bench(
            options.data, [comity.Detector(model, mode, all_labels=True) for mode in modes], options.rows
        )
        for name in options.table or ("english", "languages"):
            print(table(["", *modes, "Perspective"], []))
            for row in (row for measure in TABLES[name] for row in measure(bench)):
                cells = [cell(figures, row.form) for figures in (*row.figures, row.perspective)]
                print(f"| {' | '.join([row.title, *cells])} |", flush=True)
            print()
    except (comity.ComityError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
