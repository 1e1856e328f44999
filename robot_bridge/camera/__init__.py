"""A camera on a live arm. Its images are read in a process of their own, so they never delay a command."""
