"""A frame's text as integers. Arrow encodes a column several times faster than SQL compares it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from sqlaudit.sources.source import Source

_WORTHWHILE_ROWS = 5000


def with_dictionaries(source: Source, names: Iterable[str]) -> Source:
    """The source with a hidden column of positions for each text column that repeats itself."""
    frame = source.frame
    if frame is None or len(frame) < _WORTHWHILE_ROWS:
        return source
    repeating = [name for name in names if _repeats(frame[name])]
    with ThreadPoolExecutor() as threads:
        encoded = list(threads.map(_encoded, map(frame.column, repeating)))
    prefix = "_" * max(map(len, source.types))  # longer than any name of the user's
    dictionaries: dict[str, tuple[str, list[str]]] = {}
    for name, (texts, positions) in zip(repeating, encoded, strict=True):
        hidden = f"{prefix}{len(dictionaries)}"
        frame, dictionaries[name] = frame.append_column(hidden, positions), (hidden, texts)
    return source.reading(source.local.attach(frame), dictionaries) if dictionaries else source


def _repeats(values: pa.ChunkedArray) -> bool:
    is_text = values.type in (pa.string(), pa.large_string(), pa.string_view())
    return is_text and len(values[:_WORTHWHILE_ROWS].unique()) < _WORTHWHILE_ROWS / 5


def _encoded(values: pa.ChunkedArray) -> tuple[list[str], pa.ChunkedArray]:
    """The texts in order, as an attribute has them, and each row's position among them."""
    chunks = values.dictionary_encode().chunks
    texts = chunks[-1].dictionary.to_pylist()
    places = pa.array(np.argsort(sorted(range(len(texts)), key=texts.__getitem__)), pa.int32())
    return sorted(texts), pa.chunked_array(places.take(chunk.indices) for chunk in chunks)
