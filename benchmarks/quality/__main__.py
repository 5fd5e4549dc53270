"""Print Markdown tables of quality, with a column for each mode and each other detector.

    python benchmarks/quality DATA_FOLDER [--table english] [--model my-model] [--peer Detoxify] [--save]

The `english` and `languages` tables are for final figures: a model that is chosen by them is no longer
measured by them. Choose with `dev`.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))  # For the modules that the benchmarks share.

import english as en
import numpy as np
import other_languages as other
import peers
import results
from sets import Bench

import comity
from comity.model import storage

TABLES = {
    "dev": (en.unseen, other.unseen, en.buried, en.named_groups, partial(en.jigsaw, split="dev")),
    "english": (
        *(en.unseen, en.buried, en.cases, en.jigsaw, en.hatecheck, en.harmless, en.noisyhate, en.sites),
        *(en.moderation, en.toxic_spans),
    ),
    "languages": (
        other.unseen,
        other.sites,
        other.wikipedia,
        other.textdetox,
        other.hatecheck,
        other.examples,
    ),
}
PEERS = {results.DETOXIFY: peers.Encoder, results.PROFANITY_CHECK: peers.ProfanityCheck}


def measured(table: str, bench: Bench, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield each row as the results file holds it."""
    for row in (row for measure in TABLES[table] for row in measure(bench)):
        figures = dict(zip(names, row.figures, strict=True)) | {results.PERSPECTIVE: row.perspective}
        lists = {name: np.ravel(each).astype(float) for name, each in figures.items() if each is not None}
        kept = {name: each.round(6).tolist() for name, each in lists.items() if len(each)}
        yield {"title": row.title, "form": row.form, "figures": kept}


def save(table: str, rows: list[dict[str, Any]], path: Path) -> None:
    """The peers are slow and do not change, so their earlier figures stay unless they were measured again."""
    stored = results.read(path)
    earlier = {row["title"]: row["figures"] for row in stored["quality"].get(table, [])}
    for row in rows:
        of_peers = {name: each for name, each in earlier.get(row["title"], {}).items() if name in PEERS}
        row["figures"] = of_peers | row["figures"]
    stored["quality"][table] = rows
    results.write(stored, path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--table", action="append", choices=TABLES, help="default: english and languages")
    parser.add_argument("--model", type=Path, default=storage.BUNDLED, help="a model folder")
    parser.add_argument("--mode", action="append", choices=storage.MODES, help="default: all that it has")
    parser.add_argument(
        "--peer", action="append", choices=PEERS, default=[], help="also measure this, in English"
    )
    parser.add_argument("--rows", type=int, help="use a sample of each set, for a quick look")
    results.add_save_option(parser)
    options = parser.parse_args()
    if results.is_published(options.save) and (
        options.rows or options.mode or options.model != storage.BUNDLED
    ):
        parser.error("published figures are of the bundled model, whole: give --save another file")
    try:
        model = storage.read(options.model)
        own = {mode: comity.Detector(model, mode, all_labels=True) for mode in options.mode or model.modes}
        others = {name: PEERS[name]() for name in options.peer}
        for table in options.table or ("english", "languages"):
            detectors, rows = own if table == "languages" else own | others, []
            columns = [*detectors, results.PERSPECTIVE]
            print(results.table(["", *columns], []))
            for row in measured(
                table, Bench(options.data, [*detectors.values()], options.rows), [*detectors]
            ):
                print(results.line(results.quality_cells(row, columns)), flush=True)
                rows.append(row)
            print()
            if options.save:
                save(table, rows, options.save)
    except (comity.ComityError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
