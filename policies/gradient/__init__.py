"""Policies that adapt by gradient steps. The same steps run in meta-training and on the robot."""
