"""The earlier name of `nonadditive`."""

from sqlaudit.counting.nonadditive import NonAdditive

SMALL_TABLE = 0


def Holistic(source, attributes, value, by_rank) -> NonAdditive:  # type: ignore[no-untyped-def]
    return NonAdditive(source, attributes, value)
