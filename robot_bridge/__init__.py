"""The ROS 2 plant, its command stream and the simulated-arm node."""
