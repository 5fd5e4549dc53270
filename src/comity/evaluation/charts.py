"""Line charts of the unit square, and bar charts, as SVG elements."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from comity.html_page import add_text
from comity.text.arrays import Doubles

_SIDE, _LEFT, _TOP, _RIGHT, _BOTTOM = 260, 48, 28, 12, 42
_NAMES_WIDTH, _NAME_CHARACTERS, _COUNT_WIDTH, _BAR_ROW = 160, 24, 70, 22
# Okabe and Ito's colours, which colour-blind readers can tell apart. Later lines repeat them with dashes.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("none", "7 3", "2 3")


def chart(
    title: str,
    axes: tuple[str, str],
    lines: Mapping[int, tuple[Doubles, Doubles]],
    *,
    diagonal: bool = False,
    dots: bool = False,
) -> Element:
    """Draw lines of x and y. A line's key chooses its style, which `swatch` shows."""
    box = f"{-_LEFT} {-_TOP} {_LEFT + _SIDE + _RIGHT} {_TOP + _SIDE + _BOTTOM}"
    svg = Element("svg", {"class": "chart", "viewBox": box, "role": "img", "aria-label": title})
    _text(svg, title, _SIDE / 2, -12, {"font-weight": "600"})
    _text(svg, axes[0], _SIDE / 2, _SIDE + 34)
    _text(svg, axes[1], -_SIDE / 2, -36, {"transform": "rotate(-90)"})
    rules = [f"M0 {_SIDE}L{_SIDE} 0"] if diagonal else []
    for tick in np.linspace(0, 1, 6):
        at = tick * _SIDE
        rules.append(f"M{at:g} 0V{_SIDE}M0 {at:g}H{_SIDE}")
        _text(svg, f"{tick:g}", at, _SIDE + 16)
        _text(svg, f"{tick:g}", -6, _SIDE - at + 4, {"text-anchor": "end"})
    SubElement(svg, "path", d="".join(rules), stroke="#8884", fill="none")
    for style, line in lines.items():
        points = _points(*line)
        SubElement(svg, "polyline", _stroke(style), points=" ".join(f"{x:g},{y:g}" for x, y in points))
        for x, y in points if dots else ():
            SubElement(svg, "circle", cx=f"{x:g}", cy=f"{y:g}", r="3", fill=_stroke(style)["stroke"])
    return svg


def opposed_bars(title: str, sides: tuple[str, str], bars: Mapping[str, tuple[int, int]]) -> Element:
    """Draw a row for each name, with one count as a bar to the left of an axis and the other to the right."""
    middle, longest = _NAMES_WIDTH + _SIDE, max((max(counts) for counts in bars.values()), default=0)
    box = f"0 0 {middle + _SIDE} {(len(bars) + 1) * _BAR_ROW}"
    svg = Element("svg", {"class": "chart bars", "viewBox": box, "role": "img", "aria-label": title})
    for side, (sign, anchor) in enumerate(((-1, "end"), (1, "start"))):
        _text(svg, sides[side], middle + sign * 6, 12, {"text-anchor": anchor, "font-weight": "600"})
        for row, counts in enumerate(bars.values(), 1):
            length, top = counts[side] / max(longest, 1) * (_SIDE - _COUNT_WIDTH), row * _BAR_ROW
            place = {"x": f"{middle + min(sign * length, 0):.1f}", "y": f"{top}", "width": f"{length:.1f}"}
            SubElement(svg, "rect", place, height=f"{_BAR_ROW - 6}", fill=_COLOURS[side])
            _text(svg, f"{counts[side]:,}", middle + sign * (length + 6), top + 12, {"text-anchor": anchor})
    for row, name in enumerate(bars, 1):
        shown = name if len(name) <= _NAME_CHARACTERS else name[: _NAME_CHARACTERS - 1] + "…"
        _text(svg, shown, 0, row * _BAR_ROW + 12, {"text-anchor": "start"})
    return svg


def swatch(style: int) -> Element:
    svg = Element("svg", width="28", height="10")
    SubElement(svg, "path", _stroke(style), d="M0 5H24")
    return svg


def _points(x: Doubles, y: Doubles) -> Doubles:
    """Return the line in half pixels without repeats, so that its size does not grow with the data."""
    points: Doubles = np.round(np.column_stack([x, 1 - y]) * _SIDE * 2) / 2
    _, firsts = np.unique(points, axis=0, return_index=True)
    return points[np.sort(firsts)]


def _stroke(style: int) -> dict[str, str]:
    lap, colour = divmod(style, len(_COLOURS))
    dashes = _DASHES[lap % len(_DASHES)]
    return {"stroke": _COLOURS[colour], "stroke-dasharray": dashes, "stroke-width": "1.8", "fill": "none"}


def _text(svg: Element, text: str, x: float, y: float, more: dict[str, str] | None = None) -> None:
    place = {"x": f"{x:g}", "y": f"{y:g}", "text-anchor": "middle"}
    add_text(svg, "text", text).attrib.update(place | (more or {}))
