# franka_ros2, with the controller of its MoveIt config. /joint_states is only a 30 Hz copy.
state_topic: franka/joint_states
controller: fr3_arm_controller
interface: trajectory
rate_hz: 250
table_height: 0.0
joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
limits: {acceleration: 7.5}
gripper: {interface: action, controller: franka_gripper, action: gripper_action, state_topic: franka_gripper/joint_states}
