"""Arm tasks: pure array functions of what a robot can measure. None imports an engine."""
