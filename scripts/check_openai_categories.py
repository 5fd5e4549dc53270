"""Check the mapping from a model's labels to OpenAI's categories, on the labelled training sets.

    python scripts/check_openai_categories.py DATA/train [--model balanced] [--rows 300]

No set is labelled with OpenAI's categories, so each is compared with the labels nearest to its definition.
The rows come from the `dev` split of every Parquet file in the folder.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from comity.detector import Detector
from comity.model import storage
from comity.server.protocols.openai.categories import Categories

CLEAN = "toxic < 0.5"
# A category, the rows where it should be true, and those where it should be false.
CHECKS = [
    ("harassment", "insult >= 0.5", CLEAN),
    ("harassment", "insult >= 0.5", "obscene >= 0.5 and insult < 0.5"),
    ("harassment/threatening", "threat >= 0.5", "threat < 0.5"),
    ("violence", "threat >= 0.5", CLEAN),
    ("hate", "identity_hate >= 0.5", "identity_hate < 0.5"),
    ("hate/threatening", "identity_hate >= 0.5 and threat >= 0.5", "identity_hate >= 0.5 and threat < 0.5"),
    ("sexual", "sexual >= 0.5", "sexual < 0.5"),
    ("self-harm", "self_harm >= 0.5", "self_harm < 0.5"),
    ("self-harm/intent", "self_harm >= 0.5", "self_harm < 0.5"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--rows", type=int, default=300, help="the most rows on each side of a check")
    arguments = parser.parse_args()

    folder, mode = storage.locate(arguments.model)
    model = storage.read(folder)
    detector, categories = Detector(model, mode, all_labels=True), Categories(model.labels)
    rows = pd.concat(map(pd.read_parquet, sorted(arguments.folder.glob("*.parquet"))), ignore_index=True)
    rows = rows.query("split == 'dev'").sample(frac=1, random_state=0)

    print("| Category | True for | False for | Rows | AUC | Recall | False alarms |\n" + "|---" * 7 + "|")
    for category, *sides in CHECKS:
        if category in categories.undetected:
            continue
        true, false = (rows.query(side).text.head(arguments.rows).tolist() for side in sides)
        results = list(detector.stream(true + false))
        targets = np.arange(len(results)) < len(true)
        verdicts = np.array([categories.verdicts(result)[category] for result in results])
        auc = roc_auc_score(targets, [categories.scores(result.scores)[category] for result in results])
        print(
            f"| `{category}` | `{sides[0]}` | `{sides[1]}` | {len(true)} and {len(false)} | {auc:.2f}",
            f"| {verdicts[targets].mean():.2f} | {verdicts[~targets].mean():.2f} |",
        )


if __name__ == "__main__":
    main()
