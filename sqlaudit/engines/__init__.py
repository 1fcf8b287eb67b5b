"""SQL in, Arrow out; each engine's differences as data."""
