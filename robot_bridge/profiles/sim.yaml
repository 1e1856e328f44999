# The arm of `sealegs simulate`. It shares the machine with everything else, and no hand puts its object back.
state_topic: joint_states
controller: forward_position_controller
interface: forward
rate_hz: 250
state_timeout: 0.25
thinking_time: 0.016
home_speed: 0.6
settle: 0.3
reset_timeout: 10
