"""Charts as inline SVG, each drawn for a page and again for a phone.

Shape and fill carry the meaning, so that they survive a printer without colour.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Graph, Intervals, Lines, Pairs
from sqlaudit.report.text import clipped, escaped

INK, SOFT, RULE, BLUE, RED = "#1c2430", "#596373", "#d9dee5", "#1f5fa8", "#a8231c"
MOST_ROWS = 40

# Lengths are in points, which the page shows as pixels.
_WIDTHS = {"wide": 760, "narrow": 350}
_LETTER = 6.7
_LINE = 16

_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 12.5,
    "font.family": "sans-serif",
    "text.color": INK,
    "axes.edgecolor": SOFT,
    "axes.labelcolor": SOFT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": SOFT,
    "ytick.color": SOFT,
    "legend.frameon": False,
}


def draw(block: Block, serial: int) -> dict[str, Markup]:
    """The SVG for each width; nothing if the block has nothing to draw."""
    plot = _PLOTS[type(block)]
    drawings = {}
    for size, width in _WIDTHS.items():
        style = _STYLE | {"svg.hashsalt": f"{serial}{size}"}
        with matplotlib.style.context(["default", style]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
            if axes := plot(block, width):
                drawings[size] = _inline(axes)
    return drawings


def _inline(axes: Axes) -> Markup:
    figure: Any = axes.figure
    out = io.StringIO()
    figure.savefig(out, format="svg", transparent=True)
    body = out.getvalue().partition("</defs>")[2]  # what comes before is for a file of its own
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r"""font-family: [^;"<>]*(?=[^<>]*>)""", "font-family: inherit", body)
    width, height = figure.get_size_inches() * 72
    start = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:.0f} {:.0f}">')
    return start.format(_label(axes.get_label(), 200), width, height) + Markup(body)


def _axes(title: str, width: float, height: float, margins: Sequence[float]) -> Axes:
    """Axes of a given height, with room at the top, right, bottom and left."""
    top, right, bottom, left = margins
    total = top + height + bottom
    box = (left / width, bottom / total, 1 - (left + right) / width, height / total)
    return Figure(figsize=(width / 72, total / 72)).add_axes(box, label=title)


def _label(text: Any, length: float, lines: int = 1) -> str:
    shown = clipped(escaped(str(text)), int(length * lines))
    bound = re.sub(" ([<>]=?|=) ", "\0\\1\0", shown)  # so that a condition stays on one line
    return textwrap.fill(bound, int(length), break_on_hyphens=False).replace("\0", " ")


def _finite(rows: Sequence[tuple]) -> list[tuple]:
    usable = [row for row in rows if all(x is not None and math.isfinite(x) for x in row[1:])]
    return usable[:MOST_ROWS]


def _tracks(
    rows: Sequence[tuple[str, str]], axis: str, percent: bool, width: int, keys: int
) -> tuple[Axes, list[float]]:
    """A line for each (label, figures), and its height. `keys` lines of legend fit above."""
    wide = width > 500
    room = max(len(figures) for _, figures in rows) * _LETTER + 28
    labels = [_label(label, (250 if wide else width - room) / _LETTER, 4) for label, _ in rows]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    left, right = (longest * _LETTER + 20, room) if wide else (14, 14)
    heights = [_LINE * (label.count("\n") + 1) + (12 if wide else 24) for label in labels]
    axes = _axes(axis, width, sum(heights), (_LINE * keys + 10, right, 24, left))
    across = axes.figure.transFigure, axes.transData
    place = matplotlib.transforms.blended_transform_factory(*across)
    tracks, top = [], 0.0
    for label, (_, figures), height in zip(labels, rows, heights, strict=True):
        tracks.append(top + (height / 2 if wide else height - 13))
        level = top + (height / 2 if wide else (height - 20) / 2)
        axes.text(0, level, label, transform=place, va="center", linespacing=1.25)
        axes.text(1, level, figures, transform=place, va="center", ha="right")
        axes.axhline(tracks[-1], color=RULE, linewidth=1, zorder=0)
        top += height
    axes.set(ylim=(top, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(6 if wide else 4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x * 100:g}%" if percent else _tick(x))
    return axes, tracks


def _tick(value: float, _: Any = None) -> str:
    return f"{value:,.10g}" if abs(value) > 1e-12 else "0"


def _legend(axes: Axes, entries: Sequence[tuple[Any, str]], width: int, columns: int) -> None:
    handles = [handle for handle, _ in entries]
    fits = sum(len(label) * _LETTER + 55 for _, label in entries) < width
    room = width if fits else width / columns - 45
    labels = [_label(label, room / _LETTER) for _, label in entries]
    spacing = {"borderaxespad": 0, "borderpad": 0.1, "labelspacing": 0.3, "handletextpad": 0.5}
    axes.figure.legend(handles, labels, loc="upper left", ncols=columns, **spacing)


def _intervals(block: Intervals, width: int) -> Axes | None:
    if not (rows := _finite(block.rows)):
        return None
    shown = words.percent if block.percent else words.number
    texts = [(label, shown(value)) for label, value, *_ in rows]
    axes, tracks = _tracks(texts, block.axis, block.percent, width, keys=1)
    values, lows, highs = np.array([row[1:] for row in rows], dtype=float).T
    low, high = min(*values, block.reference), max(*values, block.reference)
    spare = 2 * (high - low) or 1  # one vast interval must not squeeze the rest to a point
    lows, highs = (np.clip(ends, low - spare, high + spare) for ends in (lows, highs))
    reach = 14 if width > 500 else 7  # on a phone, a whole line would cross the labels
    ends = [y - reach for y in tracks], [y + reach for y in tracks]
    axes.vlines([block.reference] * len(rows), *ends, color=INK, linewidth=1.5)
    axes.hlines(tracks, block.reference, values, color=SOFT, linewidth=1, linestyle=":")
    axes.hlines(tracks, lows, highs, color=BLUE, linewidth=3)
    [dots] = axes.plot(values, tracks, "o", color=BLUE, markersize=9, markeredgecolor="white")
    [key] = axes.plot([], "|", color=INK, markersize=12, markeredgewidth=1.5)
    reference = block.reference_label + f" {shown(block.reference)}" * bool(block.reference)
    _legend(axes, [(key, reference), (dots, "value and interval")], width, 2)
    return axes


def _pairs(block: Pairs, width: int) -> Axes | None:
    if not (rows := _finite(block.rows)):
        return None
    shown = words.percent if block.percent else words.number
    texts = [
        (label, f"{shown(a)} {'>' if a > b else '<' if a < b else '='} {shown(b)}")
        for label, a, b in rows
    ]
    columns = 3 if sum(map(len, block.sides)) * _LETTER < width - 210 else 1
    axes, tracks = _tracks(texts, block.axis, block.percent, width, keys=3 // columns)
    _, firsts, seconds = zip(*rows, strict=True)
    reversal = []
    for y, *ends in zip(tracks, firsts, seconds, strict=True):
        if (ends[0] - ends[1]) * (firsts[0] - seconds[0]) < 0:
            reversal = [(axes.plot(ends, [y, y], color=RED, linewidth=4)[0], "reversed")]
        else:
            axes.plot(ends, [y, y], color=SOFT, linewidth=1.5)
    for label in axes.texts[:2]:
        label.set_fontweight("bold")
    [second] = axes.plot(seconds, tracks, "D", color=INK, markersize=8, markerfacecolor="white")
    [first] = axes.plot(firsts, tracks, "o", color=BLUE, markersize=9)
    _legend(axes, [(first, block.sides[0]), (second, block.sides[1]), *reversal], width, columns)
    return axes


def _lines(block: Lines, width: int) -> Axes | None:
    if not any(block.series.values()):
        return None
    columns = 4 if width > 500 else 2
    top = _LINE * math.ceil(len(block.series) / columns) + 18
    axes = _axes(f"{block.y_axis} by {block.x_axis}", width, 240, (top, 14, 46, 62))
    looks = zip(cycle("osD^vPX*"), cycle(["-", "--", ":"]), strict=False)
    entries = []
    for (name, points), (marker, dashes) in zip(block.series.items(), looks, strict=False):
        xs, ys = [x for x, _ in points], [y for _, y in points]
        every = math.ceil(len(points) / 20) or 1
        [line] = axes.plot(xs, ys, marker=marker, linestyle=dashes, markersize=5, markevery=every)
        entries.append((line, name))
    least, most = axes.dataLim.intervalx
    if least > 0 and most > 30 * least:
        axes.set_xscale("log")
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(_tick)
    axes.set(xlabel=_label(block.x_axis, 40), ylabel=_label(block.y_axis, 36))
    axes.grid(axis="y", color=RULE)
    _legend(axes, entries, width, columns)
    return axes


def _graph(block: Graph, width: int) -> Axes | None:
    """Columns in a list, joined by arcs: unlike boxes and arrows, no name is ever covered."""
    import networkx as nx

    if not block.edges:
        return None
    graph = nx.DiGraph(sorted(block.edges))
    chosen = sorted(graph, key=lambda name: (name not in block.marked, -graph.degree(name), name))
    ordered = [x for x in nx.dfs_postorder_nodes(graph.reverse()) if x in chosen[:MOST_ROWS]]
    heights = {name: 24 * at + 12 for at, name in enumerate(ordered)}
    labels = {name: _label(name, 0.45 * width / _LETTER) for name in ordered}
    left = max(map(len, labels.values())) * (_LETTER + 0.6) + 16
    axes = _axes("Which columns depend on which", width, 24 * len(ordered) + 20, (0, 0, 0, 0))
    axes.set(xlim=(-left, width - left), ylim=(24 * len(ordered) + 20, 0))
    axes.set_axis_off()
    bulge = min(1.6, 1.3 * (width - left - 10) / (24 * len(ordered)))
    for tail, head in graph.edges:
        if tail in heights and head in heights:
            start, end = heights[tail] + 2, heights[head] - 2
            out = 14 + bulge * abs(end - start)
            codes = [Path.MOVETO, *[Path.CURVE4] * 3]
            arc = Path([(6, start), (out, start), (out, end), (6, end)], codes)
            color, order = (RED, 2) if head in block.marked else ("#8a94a3", 1)
            arrow = {"arrowstyle": "-|>", "mutation_scale": 11, "color": color, "zorder": order}
            axes.add_patch(FancyArrowPatch(path=arc, **arrow))  # type: ignore[arg-type]
    for name, y in heights.items():
        marked = name in block.marked
        axes.plot(0, y, "o", color=RED if marked else SOFT, markerfacecolor=RED if marked else "w")
        axes.text(-10, y, labels[name], ha="right", va="center", weight="bold" if marked else None)
    if len(graph) > len(ordered):
        rest = f"The {len(ordered)} most connected of {len(graph):,} columns"
        axes.text(-left, 24 * len(ordered) + 16, rest, color=SOFT)
    return axes


_PLOTS: dict[type, Callable[[Any, int], Axes | None]] = {
    Intervals: _intervals,
    Pairs: _pairs,
    Lines: _lines,
    Graph: _graph,
}
