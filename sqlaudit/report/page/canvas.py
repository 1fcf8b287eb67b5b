"""What all charts share: sizes, colours, labels, legends, and SVG that a page can hold."""

import io
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.transforms
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sqlaudit.report.text import clipped, escaped

INK, SOFT, RULE, BLUE, RED = "#1c2430", "#596373", "#d9dee5", "#1f5fa8", "#a8231c"
MOST_ROWS = 40

# Lengths are in points, which the page shows as pixels.
WIDTHS = {"wide": 760, "narrow": 350}
LETTER = 6.7
LINE = 16

STYLE = {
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


def inline_svg(axes: Axes) -> Markup:
    figure: Any = axes.figure
    out = io.StringIO()
    figure.savefig(out, format="svg", transparent=True)
    body = out.getvalue().partition("</defs>")[2]  # what comes before is for a file of its own
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r"""font-family: [^;"<>]*(?=[^<>]*>)""", "font-family: inherit", body)
    width, height = figure.get_size_inches() * 72
    start = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:.0f} {:.0f}">')
    return start.format(fitted(axes.get_label(), 200), width, height) + Markup(body)


def new_axes(title: str, width: float, height: float, margins: Sequence[float]) -> Axes:
    """Axes of a given height, with room at the top, right, bottom and left."""
    top, right, bottom, left = margins
    total = top + height + bottom
    box = (left / width, bottom / total, 1 - (left + right) / width, height / total)
    return Figure(figsize=(width / 72, total / 72)).add_axes(box, label=title)


def fitted(text: Any, length: float, lines: int = 1) -> str:
    shown = clipped(escaped(str(text)), int(length * lines))
    bound = re.sub(" ([<>]=?|=) ", "\0\\1\0", shown)  # so that a condition stays on one line
    return textwrap.fill(bound, int(length), break_on_hyphens=False).replace("\0", " ")


def finite(rows: Sequence[tuple]) -> list[tuple]:
    usable = [row for row in rows if all(x is not None and math.isfinite(x) for x in row[1:])]
    return usable[:MOST_ROWS]


def labelled_tracks(
    rows: Sequence[tuple[str, str]], axis: str, percent: bool, width: int, keys: int
) -> tuple[Axes, list[float]]:
    """A line for each (label, figures), and its height. `keys` lines of legend fit above."""
    wide = width > 500
    room = max(len(figures) for _, figures in rows) * LETTER + 28
    labels = [fitted(label, (250 if wide else width - room) / LETTER, 4) for label, _ in rows]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    left, right = (longest * LETTER + 20, room) if wide else (14, 14)
    heights = [LINE * (label.count("\n") + 1) + (12 if wide else 24) for label in labels]
    axes = new_axes(axis, width, sum(heights), (LINE * keys + 10, right, 24, left))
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
    axes.xaxis.set_major_formatter(percent_tick if percent else tick)
    return axes, tracks


def tick(value: float, _: Any = None) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "m")):
        if abs(value) >= size:
            return f"{value / size:,.10g}{suffix}"
    return f"{value:,.10g}" if abs(value) > 1e-12 else "0"


def percent_tick(share: float, _: Any = None) -> str:
    return f"{tick(100 * share)}%"


def add_legend(axes: Axes, entries: Sequence[tuple[Any, str]], width: int, columns: int) -> None:
    handles = [handle for handle, _ in entries]
    fits = sum(len(label) * LETTER + 55 for _, label in entries) < width
    room = width if fits else width / columns - 45
    labels = [fitted(label, room / LETTER) for _, label in entries]
    spacing = {"borderaxespad": 0, "borderpad": 0.1, "labelspacing": 0.3, "handletextpad": 0.5}
    axes.figure.legend(handles, labels, loc="upper left", ncols=columns, **spacing)
