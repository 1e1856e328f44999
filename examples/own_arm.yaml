# sealegs robot my_arm.urdf --config examples/own_arm.yaml --draw arm.png
# sealegs train --out runs/mine --robot my_arm.urdf --config examples/own_arm.yaml
task: push

# From the data sheet. They replace whatever the description says.
arm:
  joints:
    all: {velocity: 2.5, acceleration: 6}

scene:
  table: {height: 0.0, centre: [0.4, 0], size: [1.2, 0.8]}
  keep_out:
    - {centre: [0.1, 0.5, 0.3], size: [0.3, 0.1, 0.6]}  # a monitor
  tool: {size: [0.15, 0.01, 0.02]}
  object: {size: [0.1, 0.06, 0.05]}

ranges:
  object.mass: [0.2, 0.4]
