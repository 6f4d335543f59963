# An upright neck that carries a camera: the first draft of docs/tutorials.md#designing-a-neck, which buckles.
# Every value is our own choice. The muscle type is fitted to the simulated readings in bench/muscle.csv.
format: 2
muscle_types:
  thin:
    law: schulte
    diameter: 3.4527 mm
    braid_angle: 24.645 deg
    max_pressure: 500 kPa
    force_offset: -1.5811 N
    elastic_linear: 37.325 N
    elastic_quadratic: 57.59 N
chain:
  links: [70 mm, 70 mm, 70 mm, 70 mm]
  link_mass: 40 g
  mount: upright
  tip_force: [-1 N, 0]  # the camera's weight
pairs:
  - &short {name: short1, group: short, type: thin, joints: [1, 1], offset: 22 mm, e0: 25 mm, e1: 25 mm, pressure: 250 kPa}
  - {<<: *short, name: short2, joints: [2, 2]}
  - {<<: *short, name: short3, joints: [3, 3]}
  - {name: long, type: thin, joints: [1, 3], offset: 22 mm, e0: 50 mm, e1: 50 mm, pressure: 400 kPa}
