import io
import os
import subprocess
import sys
import time

import duckdb
import pytest
from rich.cells import cell_len

from sqlaudit.cli import progress
from sqlaudit.report import text
from sqlaudit.report.blocks import Code, Level, Section


@pytest.mark.parametrize("words", ["word " * 60, "筋博铲苍 " * 40, "[red]a\x1b[31m\r"])
def test_every_block_fits_80_columns_and_obeys_no_code(every_block, words):
    shown = text.render([every_block(words)] * 2)
    assert max(map(cell_len, shown.split("\n"))) <= 80
    assert "\x1b" not in shown and "\r" not in shown
    assert ("[red]" in shown) == ("[red]" in words)


@pytest.mark.parametrize("columns", [1, 4, 5, 40])
def test_a_wide_table_breaks_no_number(columns):
    numbers = [f"{123_456_789_000 + at:,}" for at in range(columns)]
    shown = text.render_rows(["note", *["a long name"] * columns], [["so " * 50, *numbers]])
    assert max(map(len, shown.split("\n"))) <= 80
    assert all(number in shown for number in numbers)
    assert shown.count("so") == 50


def test_piped_output_is_utf8_whatever_the_locale():
    command = [sys.executable, "-m", "sqlaudit", "sql", "SELECT chr(241) AS x"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "ñ" in out.decode()


def test_wrapped_sql_still_runs():
    query = "SELECT " + " || ".join(["'it''s  a b'"] * 20)
    shown = text.render([Section("", "", Level.NOTE, [Code(query)])])
    assert max(map(len, shown.split("\n"))) <= 80
    assert duckdb.sql(shown).fetchall() == [("it's  a b" * 20,)]


@pytest.mark.parametrize(("terminal", "patience"), [(True, 0), (True, 60), (False, 0)])
def test_progress_shows_only_on_a_terminal_during_long_work(db, monkeypatch, terminal, patience):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress(db._workspace, "Auditing"):
        db.sql("SELECT 1")
        time.sleep(0.2)
    if terminal and not patience:
        assert "query 1" in stderr.getvalue()
    else:
        assert stderr.getvalue() == ""
