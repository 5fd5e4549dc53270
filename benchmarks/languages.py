"""Measure both errors of the language identifier.

    python benchmarks/languages.py DATA

DATA holds eval/other_languages.parquet (with a `lang` column), languages/eval/textdetox.parquet (with a
`language` column), eval/game_chat.parquet and eval/noisyhate.parquet. Of the model, only its list of
languages matters.
"""

import argparse
from pathlib import Path

import pyarrow.parquet as pq

from comity.model import storage
from comity.text.language import language_of


def row(name: str, texts: list[str], languages: list[str], measured: tuple[str, ...]) -> None:
    found = [language_of(text) for text in texts]
    foreign = sum(code not in (None, "en") for code in found)
    wrong = sum(code not in (None, language) for code, language in zip(found, languages, strict=True))
    unmeasured = sum(code not in (None, *measured) for code in found)
    shares = " | ".join(f"{count / len(texts):.2%}" for count in (foreign, wrong, unmeasured))
    print(f"| {name} | {len(texts):,} | {shares} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    folder, measured = parser.parse_args().data, storage.read(storage.BUNDLED).languages

    print(
        "| Set | Comments | Not English | Another code than the set's | Unmeasured |\n|---|---|---|---|---|"
    )
    for name, column in (
        ("eval/other_languages", "lang"),
        ("languages/eval/textdetox", "language"),
        ("eval/game_chat", None),
        ("eval/noisyhate", None),
    ):
        table = pq.read_table(folder / f"{name}.parquet")
        languages = table[column].to_pylist() if column else ["en"] * len(table)
        row(name, table["text"].to_pylist(), languages, measured)


if __name__ == "__main__":
    main()
