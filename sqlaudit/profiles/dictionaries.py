"""A frame's text as integers. Arrow encodes a column several times faster than SQL compares it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlaudit.sources.source import Source

_WORTHWHILE_ROWS = 5000


def with_dictionaries(source: Source, names: Iterable[str]) -> Source:
    """The source with a hidden column of positions for each text column that repeats itself."""
    frame = source.frame
    if frame is None or len(frame) < _WORTHWHILE_ROWS:
        return source
    texts = [name for name in names if source.kind(name) == "text"]
    known: dict[str, tuple | None] = source.local.memo.setdefault(("dictionaries", id(frame)), {})
    source.local.memo["frame", id(frame)] = frame  # which keeps its id from being reused
    new = [name for name in texts if name not in known]
    with ThreadPoolExecutor() as threads:
        known |= zip(new, threads.map(_encoded, map(frame.column, new)), strict=True)
    prefix = "_" * max(map(len, source.types))  # longer than any name of the user's
    dictionaries: dict[str, tuple[str, list[str]]] = {}
    for name, encoded in known.items():
        if encoded and name in source.types and source.kind(name) == "text":
            hidden = f"{prefix}{len(dictionaries)}"
            frame, dictionaries[name] = (
                frame.append_column(hidden, encoded[1]),
                (hidden, encoded[0]),
            )
    if len(dictionaries) == len(source.dictionaries):
        return source
    return replace(source, relation=source.local.attach(frame), dictionaries=dictionaries)


def _repeats(values: pa.ChunkedArray) -> bool:
    is_text = values.type in (pa.string(), pa.large_string(), pa.string_view())
    return is_text and len(values[:_WORTHWHILE_ROWS].unique()) < _WORTHWHILE_ROWS / 5


def _encoded(values: pa.ChunkedArray) -> tuple[list[str], pa.ChunkedArray] | None:
    """The texts in order, as an attribute has them, and each row's position among them."""
    if not _repeats(values):
        return None
    chunks = values.dictionary_encode().chunks
    texts = chunks[-1].dictionary.to_pylist()
    places = pa.array(np.argsort(sorted(range(len(texts)), key=texts.__getitem__)), pa.int32())
    return sorted(texts), pa.chunked_array(places.take(chunk.indices) for chunk in chunks)
