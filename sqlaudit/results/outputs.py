"""Files that sqlaudit writes: whole or not at all, and never over one that it did not write."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlaudit.errors import AuditError

_HEAD = 20_000  # bytes in which a file says what it is


@dataclass(frozen=True)
class OutputFile:
    path: Path
    kind: str
    signature: str
    """Text near the start of every file of this kind that sqlaudit has written."""

    def head(self) -> str:
        """The start of what is there now."""
        if not self.path.is_file():
            return ""
        with self.path.open(encoding="utf-8", errors="replace") as file:
            return file.read(_HEAD)

    def check(self) -> None:
        if (head := self.head()) and self.signature not in head:
            raise AuditError(
                f"{str(self.path)!r} exists and is not a sqlaudit {self.kind}, so it is not "
                "replaced. Choose another name."
            )

    def write(self, text: str) -> None:
        target = self.path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            self.check()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(text, "utf-8")
            with suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            where = f"the {self.kind} to {str(self.path)!r}"
            raise AuditError(f"Cannot write {where}: {error.strerror}.") from None


def label_file(path: str | os.PathLike) -> OutputFile:
    return OutputFile(Path(path).expanduser(), "label", '"sqlaudit label"')


def report_file(path: str | os.PathLike) -> OutputFile:
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise AuditError(f"The report's name must end in .html, which {path.name!r} does not.")
    return OutputFile(path, "report", "body > .sqlaudit")
