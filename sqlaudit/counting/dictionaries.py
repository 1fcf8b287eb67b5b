"""A frame's text as integers. Arrow encodes a column several times faster than SQL compares it."""

from collections.abc import Iterable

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
            chunks = values.dictionary_encode().chunks
            hidden = f"{prefix}{len(dictionaries)}"
            frame = frame.append_column(hidden, pa.chunked_array(c.indices for c in chunks))
            dictionaries[name] = hidden, chunks[-1].dictionary.to_pylist()
    relation = source.local.attach(frame)
    return source.reading(relation, dictionaries) if dictionaries else source
