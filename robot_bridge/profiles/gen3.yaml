# ros2_kortex, with seven joints.
state_topic: joint_states
controller: joint_trajectory_controller
interface: trajectory
rate_hz: 250
table_height: 0.0
joints: [joint_1, joint_2, joint_3, joint_4, joint_5, joint_6, joint_7]
limits: {acceleration: 5.0}
gripper: {interface: action, controller: robotiq_gripper_controller}
