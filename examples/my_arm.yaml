# sealegs deploy runs/track --profile examples/my_arm.yaml
interface: my_arm.py:MyArm
rate_hz: 100
table_height: 0.0
