"""What engines behind a driver share: opening, closing, and errors that hold no secret."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.address import Address, masked, raise_alone
from sqlaudit.engines.base import CLOSED, Engine
from sqlaudit.errors import AuditError, EngineError

_LONGEST_MESSAGE = 300


class Remote(Engine):
    def __init__(self, connection: Any) -> None:
        super().__init__()
        self.connection = connection
        self.address: Address | None = None
        """Where we connected to. None for a connection that we were handed, and never close."""
        self._closed = False

    @classmethod
    def open(cls, address: Address) -> Self:
        engine = cls(None)
        engine.address = address
        with engine.errors(f"Cannot connect to {address!r}: "):
            engine.connection = engine._connect(address)
        return engine

    def _connect(self, address: Address) -> Any:
        raise NotImplementedError

    @contextmanager
    def errors(self, lead: str = "") -> Iterator[None]:
        """Turns the driver's exceptions into ours, and Ctrl-C into a cancelled query."""
        if self._closed:
            raise AuditError(CLOSED)
        try:
            yield
        except KeyboardInterrupt:
            with suppress(Exception):
                self._cancel()
            raise
        except (AuditError, MemoryError):
            raise
        except Exception as error:
            secrets = self.address.secrets if self.address else ()
            message = masked(lead + self._explain(error), secrets)
            raise_alone(EngineError(message[:_LONGEST_MESSAGE]))

    def _explain(self, error: Exception) -> str:
        """The driver's message in one line."""
        return (str(error).strip() or type(error).__name__).splitlines()[0]

    def _cancel(self) -> None:
        """Stop the running query, where the driver does not do that itself."""

    def _rows(self, template: str, **parts: Any) -> list[tuple]:
        found = self.fetch(sql.fill(template, **parts))
        return list(zip(*(values.to_pylist() for values in found.columns), strict=True))

    def close(self) -> None:
        if self.address and not self._closed:
            with suppress(Exception):  # a lost connection is closed already
                self.connection.close()
        self._closed = True


def match_table(name: str, known: list[tuple[str, str, str, bool]]) -> exp.Table | None:
    """The (catalog, schema, table, needs no schema) that a name spells, best in its own case."""
    spellings = [
        (".".join(parts[start:]), parts)
        for *parts, on_path in known
        for start in range(3 if on_path else 2)
    ]
    bare = name.replace('"', "").replace("`", "")
    matches = [parts for spelling, parts in spellings if spelling in (name, bare)]
    matches += [parts for spelling, parts in spellings if spelling.lower() == bare.lower()]
    if not matches:
        return None
    catalog, schema, table = matches[0]
    return sql.table(table, schema, catalog)


def name_parts(name: str) -> list[str]:
    """`schema."my table"` as its one to three parts; none if it cannot be a table's name."""
    part = r""""[^"]+"|`[^`]+`|[\w$ -]+"""
    if not re.fullmatch(rf"({part})(\.({part})){{0,2}}", name):
        return []
    return [found.strip('"`') for found in re.findall(part, name)]
