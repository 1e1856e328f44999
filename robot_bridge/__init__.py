"""An arm in real time: its plant, supervision and recordings, the simulated arm, and hardware-in-the-loop checks."""
