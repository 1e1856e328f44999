"""Cameras: rendering, and the ways from an image to the object's pose."""
