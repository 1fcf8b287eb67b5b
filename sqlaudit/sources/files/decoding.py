"""A file is unpacked, and its bytes become UTF-8."""

import re
import shutil
import tempfile
import zipfile
from pathlib import Path

import pyarrow as pa

from sqlaudit.errors import AuditError
from sqlaudit.sources.files.paths import COMPRESSIONS

# Given more to choose from, the library takes short Spanish text for Polish or Russian.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# No Western text has four accented letters in a row, as Cyrillic would, or UTF-8's pairs of bytes.
_GARBLED = re.compile(rb"[\xc0-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80")


def unpacked(file: Path, scratch: str) -> Path:
    """The file itself, or a copy of the one that it holds compressed."""
    if not (codec := COMPRESSIONS.get(file.suffix.lower())):
        return file
    folder = tempfile.mkdtemp(dir=scratch)
    if codec == "zip":
        with zipfile.ZipFile(file) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) != 1:
                raise AuditError(f"{file.name} holds {len(names)} files. Unpack it and name one.")
            return Path(archive.extract(names[0], folder))
    with pa.input_stream(file, codec) as packed, Path(folder, file.stem).open("wb") as copy:
        shutil.copyfileobj(packed, copy)
    return Path(copy.name)


def copy_as_utf8(file: Path, copy: Path, encoding: str | None) -> list[str]:
    """Gives a note if the encoding was in doubt."""
    notes, line = [], 1
    if not encoding:
        import chardet

        data = file.read_bytes()
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "UTF-8"
        if encoding == "Windows-1252":
            notes = [f"{file.name} is read as {encoding}. If letters look wrong, give --encoding."]
            encoding = "UTF-8" if _GARBLED.search(data) else encoding  # which refuses it, by line
    try:
        with file.open(encoding=encoding, errors="surrogateescape", newline="") as text:
            block = text.read(1).removeprefix("\ufeff")
            with copy.open("wb") as out:
                while block := block + text.read(1 << 20):
                    out.write(block.encode())
                    block, line = "", line + block.count("\n")
    except LookupError:
        raise AuditError(f"--encoding takes a name such as cp1251, not {encoding!r}.") from None
    except UnicodeError as error:
        line += block.count("\n", 0, error.start) if isinstance(error, UnicodeEncodeError) else 0
        raise AuditError(
            f"Line {line} of {file.name} is not {encoding} text. Correct it, or name the file's "
            "encoding with --encoding: cp1251 for Cyrillic, say, or latin-1, which reads any byte."
        ) from None
    return notes
