"""A text file, however it was saved, becomes UTF-8 with one kind of line end."""

import gzip
import io
import re
import zlib
from pathlib import Path
from typing import IO, Any

from sqlaudit.errors import AuditError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK = 1 << 20
_SPACES_ONLY = re.compile(r"\n[ \t]+(?=\n|\Z)")


def copy_as_utf8(path: Path, copy: Path, encoding: str | None) -> list[str]:
    """Gives a note if the encoding was in doubt."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw, copy.open("w", encoding="utf-8", newline="") as out:
            text = io.TextIOWrapper(raw, encoding or _encoding(raw))
            while lines := text.read(_BLOCK) + text.readline():
                lines = lines.replace("\ufeff", "").replace("\0", "")
                out.write(_SPACES_ONLY.sub("\n", lines))
    except (UnicodeError, LookupError):
        known = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise AuditError(
            f"Cannot read {path.name} as {known} text. Name its encoding with --encoding."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise AuditError(f"Cannot read {path.name}: {reason}.") from None
    if text.encoding == "cp1252" and not encoding:
        return [f"{path.name} is read as Windows-1252. If letters look wrong, give --encoding."]
    return []


def _encoding(raw: IO[bytes]) -> str:
    from charset_normalizer import from_bytes

    # Plain ASCII tells nothing, so the sample is the first block that has more.
    while (sample := raw.read(_BLOCK)) and sample.isascii():
        pass
    while not sample[-2:].isascii() and (rest := raw.read(2)):  # end on a whole character
        sample += rest
    raw.seek(0)
    # Tables are not prose: no threshold, or a column of symbols rules out the right encoding.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
