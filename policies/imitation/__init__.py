"""Adapting from one demonstration."""
