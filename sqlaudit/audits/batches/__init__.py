"""Whether a load went wrong, judged by the loads before it: `monitor`, and the gate of `flag`."""
