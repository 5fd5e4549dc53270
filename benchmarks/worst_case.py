"""Time the bundled model on the costliest text, as if every router passed everything on.

    python benchmarks/worst_case.py

Prints seconds on one thread, for a cascade that ends at each stage.
"""

from functools import partial

from comity.evaluation.timing import median_seconds
from comity.model import storage
from comity.text.batch import Batch
from comity.training.assembly.card import table

MEGABYTE = 1_000_000
PROSE = "I would not call that a fair summary of what the source says. "
WORK = {
    "A megabyte of prose": [PROSE * (MEGABYTE // len(PROSE))],
    "A megabyte that is one word": ["qx7" * (MEGABYTE // 3)],
    "A megabyte of one-letter sentences": ["q? " * (MEGABYTE // 3)],
    "100 comments of one letter": ["q"] * 100,
    "100 comments of one sentence": [PROSE] * 100,
}


def main() -> None:
    model = storage.read(storage.BUNDLED)
    cascades = [model.cascade(stages=count + 1, forced=True) for count in range(len(model.stages))]
    for cascade in cascades:
        cascade.run(Batch.of([PROSE * 2]), 1)
    rows = [
        [
            title,
            *(
                f"{median_seconds(partial(c.run, Batch.of(texts), 1), seconds=0.3, runs=1):.2g}"
                for c in cascades
            ),
        ]
        for title, texts in WORK.items()
    ]
    print(table(["Text", *(f"Up to the {stage.name}" for stage in model.stages)], rows))


if __name__ == "__main__":
    main()
