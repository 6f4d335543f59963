# In which seas can a robot stand, and make headway? The current runs against it, and so do the waves.
# For another robot: bathypod sweep sea-trial --robot motor
format: 2
title: Standing, and walking at 0.15 m/s, into a current and regular waves of 6 s
robot: muscle
duration: 48 s
set:
  water.current: [0, 0, 0]
  water.waves: {period: 6 s, spectrum: regular, direction: 180 deg}
grid:
  water.waves.height: [0 m, 0.2 m, 0.4 m, 0.6 m, 0.9 m, 1.2 m, 1.6 m, 2 m]
  water.current.0: [-0.05 m/s, -0.2 m/s, -0.4 m/s, -0.6 m/s, -0.8 m/s]
  water.depth: [4 m, 10 m]
  command.speed: [0 m/s, 0.15 m/s]
panels: [water.depth, command.speed]
plot: [sliding_reserve, tipping_reserve, speed]
