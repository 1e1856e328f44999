"""The networks that read an image, and their training."""
