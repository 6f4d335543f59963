# Yang et al.'s Fig. 8. The ranges, k_pz and k_dz are the paper's; the steps and the duration are ours.
# It does not give u0 and tau1 for this figure, so they are those of its fastest run.
format: 2
title: Speed against the horizontal ground coefficients (Yang et al., Fig. 8)
robot: motor
duration: 30 s
set:
  gait.drive: 1  # All of u0, as in the paper, whatever speed that gives.
grid:
  seabed.k_px: {start: 400 N/m, stop: 4000 N/m, count: 10}
  seabed.k_dx: {start: 200 N*s/m, stop: 2000 N*s/m, count: 10}
