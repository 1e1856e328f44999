# sealegs train --out runs/mine --config examples/config.yaml
task: slide
minutes: 3

# Narrower than the defaults, for a puck and a table that you have measured.
ranges:
  object.friction: [0.05, 0.12]
  object.mass: [0.1, 0.2]

scene:
  table: {height: 0.02}
  tool: {size: [0.1, 0.02, 0.02]}
