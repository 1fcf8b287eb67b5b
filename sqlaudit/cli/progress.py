"""A sign of life on stderr during long work, when someone is watching."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlaudit.engines.base import Query
from sqlaudit.engines.workspace import Workspace

_PATIENCE = 0.7  # seconds; shorter work shows nothing


@contextmanager
def progress(workspace: Workspace, doing: str) -> Iterator[None]:
    """The bar pulses, since a search does not know how many queries it will need."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    bar = Progress(
        "{task.description}",
        BarColumn(24),
        "query {task.completed:,}",
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(doing, total=None)

    def advance(_: Query) -> None:
        bar.advance(task)

    delay = threading.Timer(_PATIENCE, bar.start)
    workspace.watcher = advance
    delay.start()
    try:
        yield
    finally:
        workspace.watcher = None
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
