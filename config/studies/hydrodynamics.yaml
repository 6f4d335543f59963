# The study that Yang et al. propose in their conclusions, at their fastest run. The grid is ours.
format: 2
title: Drag and added mass, as multiples of their estimates
robot: motor
duration: 30 s
set:
  gait.drive: 1  # All of u0, as in the paper, whatever speed that gives.
grid:
  water.drag_scale: [0, 0.5, 1, 1.5, 2, 3, 4, 6]
  water.added_mass_scale: [0, 0.5, 1, 1.5, 2, 3, 4, 6]
plot: [speed, energy_per_metre]
