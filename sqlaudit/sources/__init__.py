"""A name, file, frame or SELECT becomes a typed table."""
