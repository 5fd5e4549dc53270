"""Time `comity score` on a corpus of conversations, beside the same texts as rows of their own.

    python benchmarks/chats.py FILE

FILE holds the texts, which are repeated. Rates are by CPU time, less that of a run on one row.
Needs Linux or macOS.
"""

import argparse
import json
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from memory import measure, score_command

from comity.tables.labelled import read_texts


def write(path: Path, rows: list[dict[str, object]]) -> Path:
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--texts", type=int, default=300_000)
    parser.add_argument("--turns", type=int, default=6, help="in each conversation")
    parser.add_argument("--model", default="fast")
    options = parser.parse_args()

    texts = list(islice(cycle(read_texts(options.file)), options.texts))
    messages = [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), texts)]
    corpora: dict[str, list[dict[str, object]]] = {
        "one row": [{"text": texts[0]}],
        "rows": [{"text": text} for text in texts],
        "messages": [
            {"messages": messages[at : at + options.turns]} for at in range(0, len(texts), options.turns)
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        for format in ("jsonl", "parquet"):
            file, out = Path(folder, f"in.{format}"), Path(folder, f"out.{format}")
            start, rows, chats = (
                measure(score_command(write(file, corpus), out, options.model)) for corpus in corpora.values()
            )
            ratio = (rows.cpu_seconds - start.cpu_seconds) / (chats.cpu_seconds - start.cpu_seconds)
            print(
                f"{format}: messages have {ratio:.2f} of the rate of rows "
                f"({chats.cpu_seconds:.1f} s of CPU against {rows.cpu_seconds:.1f}), "
                f"in {chats.megabytes:.0f} MB against {rows.megabytes:.0f}"
            )


if __name__ == "__main__":
    main()
