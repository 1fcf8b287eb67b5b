"""The manual's examples run, and it names all that there is."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer

from sqlaudit.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path):
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    names = {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^sqlaudit (.*)", code.replace("\\\n", " "), re.M):
            ran = cli(*shlex.split(line, comments=True))
            assert ran.status == 0, f"{line}: {ran.err}"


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
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in ROOT.glob("sqlaudit/**/__init__.py")
    }
    assert set(listed) == found | {"sqlaudit.sql"}
