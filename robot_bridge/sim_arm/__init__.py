"""A simulated arm in real time, behind the topics of ros2_control."""
