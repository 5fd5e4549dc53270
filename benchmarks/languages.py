"""Measure both errors of the language check.

    python benchmarks/languages.py DATA

DATA holds eval/other_languages.parquet (with a `lang` column), eval/game_chat.parquet and
eval/noisyhate.parquet. The result does not depend on the model's weights.
"""

import argparse
from pathlib import Path

import pyarrow.parquet as pq

from comity.language import foreign_language
from comity.tables.labelled import read_texts


def row(name: str, texts: list[str]) -> list[str | None]:
    found = [foreign_language(text) for text in texts]
    marked = sum(code is not None for code in found)
    print(f"| {name} | {len(texts):,} | {marked:,} | {marked / len(texts):.2%} |")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "eval"

    print("| Set | Comments | Marked as not English | Share |\n|---|---|---|---|")
    foreign = pq.read_table(folder / "other_languages.parquet").to_pylist()
    codes = []
    for language in sorted({comment["lang"] for comment in foreign}):
        texts = [comment["text"] for comment in foreign if comment["lang"] == language]
        codes += [code == language for code in row(f"other_languages, {language}", texts) if code]
    for name in ("game_chat", "noisyhate"):
        row(name, read_texts(folder / f"{name}.parquet", text_column="text"))
    print(f"\nOf other_languages, {len(codes) / len(foreign):.1%} are marked.", end=" ")
    print(f"Of those, {sum(codes) / len(codes):.1%} get the right code.")


if __name__ == "__main__":
    main()
