"""Write the figures of results.json into the model card, the README and the manual, and draw the plot.

    python benchmarks/publish.py

On each page, it replaces what stands between two marks such as `<!-- generated: headline -->`.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import results
from results import DETOXIFY, MODES, ONE_THREAD, PERSPECTIVE, PROFANITY_CHECK, Results, table

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "docs/speed.md", "recipes/bundled/card.md", "src/comity/bundled/MODEL_CARD.md")
PLOT = "docs/speed.png"

_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?\1", re.DOTALL)
_JIGSAW = "Jigsaw: mean AUC on part of the test set"
_COMMENTS = {
    "jigsaw": "dev comments of Jigsaw",
    "game_chat": "lines of game chat",
    "languages": "comments of the other languages' test sets",
}
_KINDS = {
    "jigsaw": "Wikipedia comments",
    "game_chat": "Lines of game chat",
    "languages": "Comments in other languages",
}
_TEXTDETOX = {"ar": "Arabic", "zh": "Chinese", "de": "German", "hi": "Hindi", "ru": "Russian"}
_TEMPLATES_ALONE = {"nl": "Dutch", "pl": "Polish", "pt": "Portuguese"}
_NO_TEST_SET = {
    "cs": "Czech",
    "hi-Latn": "Hindi in Latin letters",
    "id": "Indonesian",
    "ja": "Japanese",
    "sv": "Swedish",
}


def filled(page: str, stored: Results) -> str:
    """Return a page's text with every generated block up to date."""
    blocks = {
        "headline": headline(stored),
        "quality": quality_table(stored["quality"]["english"]),
        "quality-languages": quality_table(stored["quality"]["languages"]),
        "speed": "\n\n".join(
            speed_section(name, stored["speed"][name]) for name in _COMMENTS if name in stored["speed"]
        ),
    }
    return _BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n{match[1]}", page)


def quality_table(rows: list[dict[str, Any]]) -> str:
    columns = [
        name for name in (*MODES, DETOXIFY, PERSPECTIVE) if any(name in row["figures"] for row in rows)
    ]
    return table(["", *columns], (results.quality_cells(row, columns) for row in rows))


def headline(stored: Results) -> str:
    sites = _figures(stored, "english", "Four other sites")
    titles = {mode: f"`{mode}`" for mode in MODES} | {"balanced": "`balanced`, the default"}
    header = ["Mode", "Mean AUC on four other sites", "On part of Jigsaw's test set"]
    timed = [name for name in _KINDS if name in stored["speed"]]
    header += [f"{_KINDS[name]} a second" for name in timed]
    rows = []
    for name, auc in _jigsaw_aucs(stored).items():
        rates = (stored["speed"][each]["rates"].get(name) for each in timed)
        on_sites = f"{sites[name][0]:.3f}" if name in sites else ""
        rows.append([titles.get(name, name), on_sites, f"{auc:.4f}"])
        rows[-1] += [_rounded(rate, 3, places=0) if rate else "" for rate in rates]
    machines = {"{cores} cores of {processor}".format(**stored["speed"][name]): None for name in timed}
    figures = _figures(stored, "english", "HateCheck")
    (caught, spared), theirs = figures["balanced"], figures[PERSPECTIVE]
    hatecheck = (
        f"On HateCheck, `balanced` catches {caught:.0%} of the hateful cases and spares {spared:.0%} of the "
        f"others. Perspective's stored scores\ngive {theirs[0]:.0%} and {theirs[1]:.0%}, but they cover only "
        "about half of the hateful cases."
    )
    method = f"Rates are for batches, on {' or '.join(machines)}."
    return "\n\n".join([table(header, rows), method, hatecheck, _languages(stored)])


def _languages(stored: Results) -> str:
    def balanced(title: str) -> list[float]:
        return _figures(stored, "languages", title)["balanced"]

    def listed(title: str, names: Mapping[str, str], form: str) -> str:
        return ", ".join(f"{name} {balanced(title.format(code))[0]:{form}}" for code, name in names.items())

    _, italian, turkish = balanced("Wikipedia in Spanish, Italian, Turkish")
    (french,), (korean,), (spanish,) = map(balanced, ("`fr-toxifrench`", "`ko-apeach`", "`es-goldstd`"))
    native = {"French": french, "Italian": italian, "Korean": korean, "Spanish": spanish, "Turkish": turkish}
    rows = {
        "AUC on native comments": ", ".join(f"{name} {auc:.2f}" for name, auc in native.items()),
        "F1 on TextDetox": listed("TextDetox, {}:", _TEXTDETOX, ".2f"),
        "AUC on HateCheck's templates alone": listed("The same, {}", _TEMPLATES_ALONE, ".2f"),
        "No test set of native text; model-labelled examples right": listed(
            "Model-labelled examples, {}:", _NO_TEST_SET, ".0%"
        ),
    }
    return table(["Other languages, with `balanced`", "Figures"], rows.items())


def speed_section(name: str, measured: dict[str, Any]) -> str:
    peer, latencies = measured["peer"], measured.get("median_and_p99_ms")
    titles = {mode: f"`{mode}`" for mode in MODES} | {ONE_THREAD: "`fast`, one thread"}
    if ran := measured.get("peer_comments"):
        titles[peer] = f"{peer}, estimated from {ran:,} comments"
    header, rows = ["Detector", "Batch, comments a second", "Times as fast"], []
    for detector in ("fast", ONE_THREAD, "balanced", "accurate", PROFANITY_CHECK, peer):
        if rate := measured["rates"].get(detector):
            ratios = measured["times_as_fast"].get(detector, {}).items()
            times = ", ".join(f"{_rounded(ratio, 2)} times {other}" for other, ratio in ratios)
            rows.append([titles.get(detector, detector), _rounded(rate, 3 if rate >= 100 else 2), times])
            if latencies:
                rows[-1] += [_rounded(ms, 2) for ms in latencies.get(detector, [])] or ["", ""]
    parts = [
        f"On {measured['comments']:,} {_COMMENTS[name]}, with {measured['cores']} cores of "
        f"{measured['processor']}:",
        table(header + ["One comment, median ms", "Slowest 1%, ms"] * bool(latencies), rows),
    ]
    if seconds := measured.get("check_seconds"):
        parts.append(f"A whole `comity check` process takes {min(seconds):.1f} to {max(seconds):.1f} s.")
    return "\n\n".join(parts)


def plot(stored: Results, path: Path) -> None:
    """Draw each detector's quality on Jigsaw's test set against its speed."""
    from matplotlib.figure import Figure

    rates, aucs = stored["speed"]["jigsaw"]["rates"], _jigsaw_aucs(stored)
    figure = Figure((7.5, 3.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    others = [name for name in aucs if name not in MODES]
    for names, style, colour in ((MODES, "o-", "#1f6f8b"), (others, "s", "grey")):
        axes.plot([rates[name] for name in names], [aucs[name] for name in names], style, color=colour)
    titles = {mode: f"Comity {mode}" for mode in MODES}
    for name, auc in aucs.items():
        place = {"xytext": (0, -8), "textcoords": "offset points", "ha": "center", "va": "top", "size": 9}
        axes.annotate(titles.get(name, name), (rates[name], auc), **place)
    axes.set(
        xscale="log", xlabel="Comments a second, in a batch", ylabel="Mean AUC on part of Jigsaw's test set"
    )
    axes.margins(0.15)
    axes.grid(alpha=0.25)
    figure.savefig(path)


def _jigsaw_aucs(stored: Results) -> dict[str, float]:
    """The mean AUC of each detector that was timed."""
    aucs = {name: auc for name, (auc,) in _figures(stored, "english", _JIGSAW).items()}
    timed = (*MODES, stored["speed"]["jigsaw"]["peer"], PROFANITY_CHECK)
    if missing := [name for name in timed if name not in aucs]:
        raise SystemExit(
            f"{missing[0]} has no AUC yet. Run benchmarks/quality with --peer {missing[0]} --save."
        )
    return {name: aucs[name] for name in timed}


def _figures(stored: Results, table: str, title: str) -> dict[str, list[float]]:
    """Return the one row whose title starts so."""
    (row,) = (row for row in stored["quality"][table] if row["title"].startswith(title))
    return row["figures"]


def _rounded(value: float, digits: int, places: int | None = None) -> str:
    """Keep so many significant digits."""
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    places = max(digits - 1 - int(exponent), 0) if places is None else places
    return f"{float(f'{mantissa}e{exponent}'):,.{places}f}"


def main() -> None:
    stored = results.read()
    for page in (ROOT / name for name in PAGES):
        page.write_text(filled(page.read_text(encoding="utf-8"), stored), encoding="utf-8")
    plot(stored, ROOT / PLOT)


if __name__ == "__main__":
    main()
