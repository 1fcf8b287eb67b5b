"""Each verb's findings in plain words, from their summary and tables alone."""

import re
from importlib import import_module

from sqlaudit.report import words
from sqlaudit.report.blocks import Paragraph, Section
from sqlaudit.results.findings import Findings

_MODULES = {"flag": "flags", "fit": "flags"}
_QUOTES_A_VALUE = re.compile(r"""['"]\.$""")


def sections(findings: Findings) -> list[Section]:
    """The module named after the verb has `describe`; what all summaries share is added here."""
    module = import_module(f"{__name__}.{_MODULES.get(findings.kind, findings.kind)}")
    described = module.describe(findings)
    if not isinstance(described, Section):
        return described
    summary = findings.summary
    asides = [words.left_out(summary.get("left_out", {})), *summary.get("notes", [])]
    described.blocks += [
        Paragraph(text, quiet=True, row_level=bool(_QUOTES_A_VALUE.search(text)))
        for text in asides
        if text
    ]
    return [described]
