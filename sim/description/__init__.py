"""From a URDF, xacro or MJCF file to an `Arm`. Only training and `sealegs robot` need it."""
