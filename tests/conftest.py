import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

import sqlaudit
from sqlaudit.cli import main

pytest_plugins = ["tests.servers"]

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(scope="session")
def fixtures():
    return FIXTURES


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "SQLAUDIT_TEST_DATA" not in os.environ:
        pytest.skip("SQLAUDIT_TEST_DATA is not set")
    return Path(os.environ["SQLAUDIT_TEST_DATA"])


@pytest.fixture(autouse=True)
def _ctrl_c_works():
    """A test run that was started in the background inherits an order to ignore it."""
    handler = signal.getsignal(signal.SIGINT)  # Spark installs one that cancels its jobs
    signal.signal(signal.SIGINT, handler if callable(handler) else signal.default_int_handler)


@pytest.fixture
def db():
    with sqlaudit.connect() as database:
        yield database


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run
