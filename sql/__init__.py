"""Fixed SQL, shipped as files."""
