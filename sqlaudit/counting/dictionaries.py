"""A frame's text as integers. Arrow encodes a column several times faster than SQL compares it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from sqlaudit.sources.source import Source

_WORTHWHILE_ROWS = 5000


def with_dictionaries(source: Source, names: Iterable[str]) -> Source:
    """The source with a hidden column of positions for each text column that repeats itself."""
    frame = source.frame
    if frame is None or len(frame) < _WORTHWHILE_ROWS:
        return source
    prefix = "_" * max(map(len, source.types))  # longer than any name of the user's
    dictionaries: dict[str, tuple[str, list[str]]] = {}
    for name in names:
        values = frame[name]
        is_text = values.type in (pa.string(), pa.large_string(), pa.string_view())
        if is_text and len(values[:_WORTHWHILE_ROWS].unique()) < _WORTHWHILE_ROWS / 5:
            hidden = f"{prefix}{len(dictionaries)}"
            texts, positions = _encoded(values)
            frame, dictionaries[name] = frame.append_column(hidden, positions), (hidden, texts)
    relation = source.local.attach(frame)
    return source.reading(relation, dictionaries) if dictionaries else source


def _encoded(values: pa.ChunkedArray) -> tuple[list[str], pa.ChunkedArray]:
    """The texts in order, as an attribute has them, and each row's position among them."""
    chunks = values.dictionary_encode().chunks
    texts = chunks[-1].dictionary.to_pylist()
    places = pa.array(np.argsort(sorted(range(len(texts)), key=texts.__getitem__)), pa.int32())
    return sorted(texts), pa.chunked_array(places.take(chunk.indices) for chunk in chunks)
