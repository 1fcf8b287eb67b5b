from types import SimpleNamespace

import pytest

import sqlaudit


@pytest.fixture
def read(tmp_path):
    """Reads a file's content, a path or a frame, and gives its columns, types and notes."""

    def run(content, name="t.csv", **options):
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        with sqlaudit.connect(**options) as db:
            db.register("t", content)
            table = db._select("SELECT * FROM t")
            notes = " ".join(db._resolver.resolve("t").notes)
        types = {field.name: str(field.type) for field in table.schema}
        return SimpleNamespace(columns=table.to_pydict(), types=types, notes=notes)

    return run
