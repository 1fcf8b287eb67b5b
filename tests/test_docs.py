"""The manual's examples run, and it names all that there is."""

import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer

from sqlaudit.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
COMMANDS = typer.main.get_command(app).commands
RELEASE = "6dc6b00"


def run_examples(text, cli, capsys, folder):
    """Gives each `text` block that follows an example, with what the example printed."""
    shutil.copytree(ROOT / "fixtures", folder / "fixtures")
    names, printed, outputs = {}, None, []
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M):
        if language == "text" and printed:
            outputs.append((code, printed))
        printed = ""
        if language == "python":
            exec(compile(code, "the example", "exec"), names)
            printed = capsys.readouterr().out
        commands = r"(?:^|&& \.venv/bin/)sqlaudit (.*)"
        for line in re.findall(commands, code.replace("\\\n", " "), re.M) * (language == "sh"):
            ran = cli(*shlex.split(line, comments=True))
            assert ran.status == 0, f"{line}: {ran.err}"
            printed += ran.out
    return outputs


def timeless(text):
    """On one line, and without the age of the example tables, which grows."""
    return re.sub(r"\d+ years ago", "years ago", " ".join(text.split()))


def git(*arguments):
    """Nothing, in a copy that has no history."""
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, cli, capsys, tmp_path):
    for shown, printed in run_examples(page.read_text(), cli, capsys, tmp_path):
        rest = timeless(printed)
        for passage in re.split(r"^\.\.\.$", shown, flags=re.M):
            passage = timeless(passage)
            assert passage in rest, printed
            rest = rest[rest.index(passage) + len(passage) :]


@pytest.mark.slow
@pytest.mark.parametrize("page", git("grep", "-l", "^```", RELEASE, "README.md", "docs").split())
def test_the_released_manuals_examples_still_run(page, cli, capsys, tmp_path):
    run_examples(git("show", page), cli, capsys, tmp_path)


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_and_options_are_documented(name):
    assert f"sqlaudit {name}" in MANUAL
    assert f"Example: sqlaudit {name}" in COMMANDS[name].help
    for parameter in COMMANDS[name].params:
        assert parameter.help, parameter.name
        spellings = [s for s in [*parameter.opts, *parameter.secondary_opts] if s.startswith("--")]
        assert not spellings or any(re.search(rf"{s}(?![\w-])", MANUAL) for s in spellings), (
            spellings
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or page.relative_to(ROOT).as_posix() in PAGES[0].read_text()


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in ROOT.glob("sqlaudit/**/__init__.py")
    }
    assert set(listed) == found | {"sqlaudit.sql"}
