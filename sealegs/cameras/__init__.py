"""`sealegs camera`: print markers, and calibrate a lens and its place."""
