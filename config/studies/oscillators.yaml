# Yang et al.'s Fig. 9. The ranges, the seabed and tau2 = 3 tau1 are the paper's; the rest is ours.
format: 2
title: Speed against the oscillators' drive and time constant (Yang et al., Fig. 9)
robot: motor
duration: 60 s  # The slowest stride takes 5 s.
set:
  gait.drive: 1  # All of u0, as in the paper, whatever speed that gives.
grid:
  gait.u0: {start: 0.2, stop: 2, count: 10}
  gait.tau1: {start: 0.05 s, stop: 0.6 s, count: 12}
plot: [speed, torque_use]
