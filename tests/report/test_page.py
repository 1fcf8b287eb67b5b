import math
from html.parser import HTMLParser

import pytest

from sqlaudit.report import page
from sqlaudit.report.blocks import (
    Graph,
    Heading,
    Intervals,
    Level,
    Lines,
    Pairs,
    Paragraph,
    Section,
    Table,
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.texts.append(data)


def render(*blocks, **options):
    return page.render([Section("Title", "Answer.", Level.NOTE, list(blocks))], "t", **options)


def test_users_text_stays_text_in_every_block(every_block):
    hostile, plain = '</script><b a="$x^$">', "p" * 21
    found, expected = (Parsed(page.render([every_block(x)], x)) for x in (hostile, plain))
    count = "".join(expected.texts).count(plain)
    assert "".join(found.texts).count(hostile) == count > 25
    assert found.tags == expected.tags


def test_the_same_findings_give_the_same_page_with_no_address_in_it(every_block):
    first, second = (page.render([every_block("a")], "t") for _ in range(2))
    assert first == second
    assert "://" not in first


def test_the_page_opens_with_the_most_important_finding():
    levels = [Level.FINE, Level.PROBLEM, Level.NOTE, Level.WARNING]
    html = page.render([Section("Title", f"Is {level.name}.", level) for level in levels], "t")
    opening = Parsed(html.partition("</header>")[0]).texts
    answers = [text.strip() for text in opening if text.startswith(" Is ")]
    assert answers == ["Is PROBLEM.", "Is WARNING.", "Is NOTE.", "Is FINE."]


def test_row_values_go_with_their_heading():
    blocks = [Heading("Rows"), Paragraph("secret", row_level=True), Heading("Sums"), Paragraph("7")]
    assert {"Rows", "secret", "Sums"} <= set(Parsed(render(*blocks)).texts)
    shared = render(*blocks, row_values=False)
    assert "secret" not in shared and ">Rows<" not in shared and ">Sums<" in shared


def test_a_page_stays_under_two_megabytes():
    table = Table(["a", "b"], [["筋" * 10_000, "<" * 10_000]] * 50)
    html = page.render([Section("Title", "Answer.", Level.NOTE, [table] * 15)] * 3, "t")
    assert 1_000_000 < len(html.encode()) < 2_000_000
    assert html.count("left out to keep this page small") == 3


@pytest.mark.parametrize(
    ("block", "drawn"),
    [
        (Intervals([], "x", 0, "overall"), False),
        (Intervals([("a", 1, 0, 1e300), ("b", math.nan, 0, 1)], "x", 1, "overall"), True),
        (Pairs([("all", 1, 1), ("a", None, 2)], ("a", "b"), "x"), True),
        (Pairs([("a " * 500, 1e18, -1e18)], ("a" * 500, "b"), "x" * 500), True),
        (Lines({"a": []}, "x", "y"), False),
        (Graph([]), False),
        (Graph([(f"c{at}", f"c{(at + 1) % 300}") for at in range(300)]), True),
    ],
)
def test_charts_cope_with_odd_data(block, drawn):
    assert ("<svg" in render(block)) == drawn
