"""Whether a load went wrong: the gate of `flag`."""
