"""All of the bridge that imports rclpy, bar the simulated arm. Only child processes load it."""
