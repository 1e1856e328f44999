"""Fit a task's hidden parameters to a recording of an arm."""
