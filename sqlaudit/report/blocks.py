"""What a report is made of. The terminal and the HTML page draw the same blocks.

All text is literal: a renderer escapes it, and reads no markup in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

SMALL_GROUP = 10
"""A report for sharing names no value or group with fewer rows."""


class Level(IntEnum):
    """How much a finding matters."""

    FINE = 0
    NOTE = 1
    WARNING = 2
    PROBLEM = 3


@dataclass(frozen=True, kw_only=True)
class Block:
    row_level: bool = False
    """Shows values of single rows, so a report for sharing leaves it out."""
    page_only: bool = False
    """Detail that the HTML page has room for, and the terminal has not."""
    terminal_only: bool = False
    """Repeats what the page shows another way."""


@dataclass(frozen=True)
class Heading(Block):
    text: str


@dataclass(frozen=True)
class Paragraph(Block):
    text: str
    quiet: bool = False


@dataclass(frozen=True)
class Item(Block):
    """One finding in a list: a title, lines of evidence, and a query that the page offers."""

    title: str
    lines: Sequence[str] = ()
    sql: str = ""
    aside: str = ""
    """Follows the title in brackets, less loudly."""
    marked: str = ""
    """The part of the title to highlight."""


@dataclass(frozen=True)
class Table(Block):
    """Cells are text. Columns of numbers are aligned to the right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: Sequence[tuple[int, int]] = ()
    """The (row, column) cells to highlight."""
    sql: Sequence[str] = ()
    """A query for each row, which the page offers."""


@dataclass(frozen=True)
class Code(Block):
    """SQL or a command, to be copied."""

    text: str


@dataclass(frozen=True)
class Intervals(Block):
    """A chart of (label, value, low, high), against a line at `reference`."""

    rows: Sequence[tuple[str, float, float, float]]
    axis: str
    reference: float
    reference_label: str
    percent: bool = False


@dataclass(frozen=True)
class Pairs(Block):
    """A chart of (label, first side's value, second side's value). The first row is overall."""

    rows: Sequence[tuple[str, float, float]]
    sides: tuple[str, str]
    axis: str
    percent: bool = False


@dataclass(frozen=True)
class Lines(Block):
    """A chart of named series of (x, y)."""

    series: dict[str, Sequence[tuple[float, float]]]
    x_axis: str
    y_axis: str


@dataclass(frozen=True)
class Waterfall(Block):
    """A chart of how named changes lead from one (label, value) to another."""

    start: tuple[str, float]
    steps: Sequence[tuple[str, float]]
    end: tuple[str, float]
    axis: str
    percent: bool = False


@dataclass(frozen=True)
class Series(Block):
    """A chart of (period, value) in order, with the (low, high) expected of each, if any."""

    points: Sequence[tuple[Any, float | None]]
    axis: str
    band: Sequence[tuple[float, float] | None] = ()
    marked: Sequence[Any] = ()
    """The periods to highlight."""
    percent: bool = False


@dataclass(frozen=True)
class Matrix(Block):
    """A table of counts, each shaded by its share of its row."""

    labels: Sequence[str]
    counts: Sequence[Sequence[float]]
    row_axis: str
    column_axis: str


@dataclass(frozen=True)
class Graph(Block):
    """A chart of directed edges."""

    edges: Sequence[tuple[str, str]]
    marked: Sequence[str] = ()


@dataclass(frozen=True)
class Facts(Block):
    """A nutrition label: under each attribute's name, its (value, count) lines."""

    title: str
    rows: float
    attributes: dict[str, Sequence[tuple[str, float]]]


@dataclass
class Section:
    """One verb's findings. `answer` is the sentence to read if nothing else is."""

    title: str
    answer: str
    level: Level
    blocks: list[Block] = field(default_factory=list)
    shared_answer: str | None = None
    """What a report for sharing says instead, if the answer names a row or a small group."""
