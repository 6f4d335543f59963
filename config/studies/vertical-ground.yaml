# Yang et al.'s Fig. 7. The ranges are the paper's; the steps and the duration are ours.
# It does not give the other settings for this figure, so they are those of its fastest run.
format: 2
title: Speed against the vertical ground coefficients (Yang et al., Fig. 7)
robot: motor
duration: 30 s
set:
  gait.drive: 1  # All of u0, as in the paper, whatever speed that gives.
grid:
  seabed.k_pz: {start: 2000 N/m, stop: 20000 N/m, count: 10}
  seabed.k_dz: {start: 1000 N*s/m, stop: 10000 N*s/m, count: 10}
