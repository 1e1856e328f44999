# A Panda behind a forward position controller, at the table of config.yaml. No physical arm has run it.
# sealegs deploy runs/mine --profile examples/profile.yaml
state_topic: /joint_states
controller: forward_position_controller
interface: forward
rate_hz: 500
table_height: 0.02
object_topic: /object_pose
joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
