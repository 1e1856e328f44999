# xarm_ros2. Its controller runs at 150 Hz, or at 50 Hz on the driver's master branch.
state_topic: joint_states
controller: xarm6_traj_controller
interface: trajectory
rate_hz: 100
table_height: 0.0
joints: [joint1, joint2, joint3, joint4, joint5, joint6]
limits: {acceleration: 7.5}
gripper: {interface: action, controller: xarm_gripper, action: gripper_action}
