"""Every implementation of `MetaEnv`, and the single Gymnasium view of the arm tasks."""
