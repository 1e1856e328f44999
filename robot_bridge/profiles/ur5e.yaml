# Universal_Robots_ROS2_Driver. The forward controller starts inactive, and it ignores the speed slider.
state_topic: joint_states
controller: forward_position_controller
interface: forward
rate_hz: 500
table_height: 0.0
joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
program_topic: io_and_status_controller/robot_program_running
speed_scaling_topic: speed_scaling_state_broadcaster/speed_scaling
limits: {acceleration: 7.5}
