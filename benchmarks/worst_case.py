"""Time the bundled model on the costliest text, as if every router passed everything on.

    python benchmarks/worst_case.py

Prints microseconds a byte on one thread, at two sizes, for a cascade that ends at each stage.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import comity
from comity.evaluation.timing import median_seconds
from comity.model import storage
from comity.model.cascade import LONGEST_ROUTED, Band
from comity.scorers.router import CALL_BYTES
from comity.training.assembly.card import table

SIZES = (5_000, 50_000)
PROSE = "I would not call that a fair summary of what the source says. "
WORK: dict[str, Callable[[int], list[str]]] = {
    "One long comment of prose": lambda size: [PROSE * (size // len(PROSE))],
    "One endless word": lambda size: ["qx7" * (size // 3)],
    "One-letter words and marks": lambda size: ["q?" * (size // 2)],
    "Comments of one letter": lambda size: ["q"] * (size // 10),
}


def microseconds_a_byte(detector: comity.Detector, texts: list[str]) -> float:
    detector.score(texts[0][:100])
    seconds = median_seconds(partial(detector.predict_proba, texts), seconds=0.3, runs=1)
    return 1e6 * seconds / sum(map(len, texts))


def main() -> None:
    model = storage.read(storage.BUNDLED)
    names = [stage.name for stage in model.stages]
    always = [Band(-1, 1)] * (len(names) - 1)
    forced = replace(model, modes={name: always[:count] for count, name in enumerate(names)})
    detectors = [comity.Detector(forced, name, threads=1) for name in names]
    rows = [
        [
            title,
            *(", ".join(f"{microseconds_a_byte(d, work(size)):.3g}" for size in SIZES) for d in detectors),
        ]
        for title, work in WORK.items()
    ]
    print(table(["Text", *names], rows))

    # A router's expected change is at most 1, and is divided by the comment's size before it meets the price.
    for mode, links in model.modes.items():
        for name, link in zip(names[1:], links, strict=False):
            longest = min(1 / link.price - CALL_BYTES, LONGEST_ROUTED) if link.price else LONGEST_ROUTED
            print(f"In {mode}, the {name} may read comments of up to {longest:,.0f} bytes.")


if __name__ == "__main__":
    main()
