"""The formats of counters."""

STEPS = ()
