"""The formats of graders."""

STEPS = ()
