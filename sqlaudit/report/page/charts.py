"""Charts as inline SVG, each drawn for a page and again for a phone.

Shape and fill carry the meaning, so that they survive a printer without colour.
"""

import math
import warnings
from collections.abc import Callable
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Graph, Intervals, Lines, Pairs, Series, Waterfall
from sqlaudit.report.page.canvas import (
    BLUE,
    INK,
    LETTER,
    LINE,
    MOST_ROWS,
    RED,
    RULE,
    SOFT,
    STYLE,
    WIDTHS,
    add_legend,
    finite,
    fitted,
    inline_svg,
    labelled_tracks,
    new_axes,
    percent_tick,
    tick,
)


def draw(block: Block, serial: int) -> dict[str, Markup]:
    """The SVG for each width; nothing if the block has nothing to draw."""
    plot = _PLOTS[type(block)]
    drawings = {}
    for size, width in WIDTHS.items():
        style = STYLE | {"svg.hashsalt": f"{serial}{size}"}
        with matplotlib.style.context(["default", style]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
            if axes := plot(block, width):
                drawings[size] = inline_svg(axes)
    return drawings


def _intervals(block: Intervals, width: int) -> Axes | None:
    if not (rows := finite(block.rows)):
        return None
    shown = words.percent if block.percent else words.number
    texts = [(label, shown(value)) for label, value, *_ in rows]
    axes, tracks = labelled_tracks(texts, block.axis, block.percent, width, keys=1)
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
    add_legend(axes, [(key, reference), (dots, "value and interval")], width, 2)
    return axes


def _pairs(block: Pairs, width: int) -> Axes | None:
    if not (rows := finite(block.rows)):
        return None
    shown = words.percent if block.percent else words.number
    texts = [
        (label, f"{shown(a)} {'>' if a > b else '<' if a < b else '='} {shown(b)}")
        for label, a, b in rows
    ]
    columns = 3 if sum(map(len, block.sides)) * LETTER < width - 210 else 1
    axes, tracks = labelled_tracks(texts, block.axis, block.percent, width, keys=3 // columns)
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
    add_legend(axes, [(first, block.sides[0]), (second, block.sides[1]), *reversal], width, columns)
    return axes


def _lines(block: Lines, width: int) -> Axes | None:
    if not any(block.series.values()):
        return None
    columns = 4 if width > 500 else 2
    top = LINE * math.ceil(len(block.series) / columns) + 18
    axes = new_axes(f"{block.y_axis} by {block.x_axis}", width, 240, (top, 14, 46, 62))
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
    axes.xaxis.set_major_formatter(tick)
    axes.set(xlabel=fitted(block.x_axis, 40), ylabel=fitted(block.y_axis, 36))
    axes.grid(axis="y", color=RULE)
    add_legend(axes, entries, width, columns)
    return axes


def _waterfall(block: Waterfall, width: int) -> Axes | None:
    rows = finite([block.start, *block.steps, block.end])
    if len(rows) < len(block.steps) + 2:
        return None
    shown = words.percent if block.percent else words.number
    texts = [(label, shown(value)) for label, value in rows]
    for at, (label, change) in enumerate(block.steps, start=1):
        size = f"{words.number(100 * abs(change), 2)} pt" if block.percent else shown(abs(change))
        texts[at] = label, f"{'-' if change < 0 else '+'}{size}"
    axes, tracks = labelled_tracks(texts, block.axis, block.percent, width, keys=0)
    levels = np.cumsum([value for _, value in rows[:-1]])
    axes.vlines(levels, tracks[:-1], tracks[1:], color=SOFT, linewidth=1, linestyle=":")
    for y, before, after in zip(tracks[1:], levels, levels[1:], strict=False):
        color = RED if after < before else BLUE
        axes.barh(y, after - before, 10, before, color=color).patches[0].sticky_edges.x.clear()
        axes.plot(after, y, "<" if after < before else ">", color=color, markersize=12)
    axes.plot([rows[0][1], rows[-1][1]], [tracks[0], tracks[-1]], "o", color=INK, markersize=9)
    return axes


def _series(block: Series, width: int) -> Axes | None:
    if len(block.points) < 2:
        return None
    periods = [period for period, _ in block.points]
    values = np.array([value for _, value in block.points], dtype=float)
    axes = new_axes(block.axis, width, 170, (LINE + 10 if block.band else 8, 40, 26, 70))
    axes.plot(values, color=BLUE, marker="o" if len(values) <= 40 else "", markersize=4)
    if block.band:
        lows, highs = np.array([ends or (None, None) for ends in block.band], dtype=float).T
        band = axes.fill_between(range(len(lows)), lows, highs, color=RULE, step="mid", zorder=0)
        add_legend(axes, [(band, "expected range")], width, 1)
    marked = [at for at, period in enumerate(periods) if period in block.marked]
    axes.plot(marked, values[marked], "D", color=RED, markersize=8)
    ticks = range(len(periods) - 1, -1, -math.ceil(len(periods) / (5 if width > 500 else 2)))
    axes.set_xticks(ticks, [fitted(str(periods[at]).removesuffix(" 00:00:00"), 16) for at in ticks])
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(percent_tick if block.percent else tick)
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
    labels = {name: fitted(name, 0.45 * width / LETTER) for name in ordered}
    left = max(map(len, labels.values())) * (LETTER + 0.6) + 16
    axes = new_axes("Which columns depend on which", width, 24 * len(ordered) + 20, (0, 0, 0, 0))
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
    Waterfall: _waterfall,
    Series: _series,
    Graph: _graph,
}
