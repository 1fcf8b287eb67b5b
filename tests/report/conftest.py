import pytest

from sqlaudit.report import blocks
from sqlaudit.report.blocks import Level, Section


@pytest.fixture
def every_block():
    """Makes a section that has the given text in every place where users' text can stand."""

    def make(text):
        content = [
            blocks.Heading(text),
            blocks.Paragraph(text),
            blocks.Item(text, [text], text),
            blocks.Table([text, "n"], [[text, "1"]], [(0, 0)]),
            blocks.Code(text),
            blocks.Intervals([(text, 0.3, 0.2, 0.4)], text, 0.1, text, percent=True),
            blocks.Pairs([(text, 1, 2), ("other", 3, 2)], (text, "second"), text),
            blocks.Lines({text: [(1, 0.5), (2, 0.7)]}, text, text),
            blocks.Waterfall((text, 3), [(text, -1)], (text, 2), text),
            blocks.Series([(text, 1), ("June", 2)], text, [None, (0, 1)], ["June"]),
            blocks.Matrix([text, "other"], [[3, 1], [0, 0]], text, text),
            blocks.Graph([(text, "other")], [text]),
            blocks.Facts(text, 10, {text: [(text, 10)]}),
        ]
        assert {type(block) for block in content} == set(blocks.Block.__subclasses__())
        return Section(text, text, Level.WARNING, content)

    return make
