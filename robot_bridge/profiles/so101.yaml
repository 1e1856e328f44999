# A follower whose gripper is the sixth value of its commands. Zero offsets differ from unit to unit.
namespace: /follower
state_topic: joint_states
controller: forward_controller
interface: forward
rate_hz: 100
table_height: 0.0
joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]
limits: {velocity: 3.0, acceleration: 7.5}
