# The muscle types that any file may name. tools/catalogue.py writes this file.
festo-10:
  source: Festo's 10 mm muscle, fitted to the logs of the Agile and Adaptive Robotics lab (github.com/Agile-and-Adaptive-Robotics/Muscle_Sensory
    at e3a82772).
  rest_lengths:
  - 0.083
  - 0.382
  contractions:
  - 0.0
  - 0.134
  pressures:
  - 0.0
  - 620000.0
  error: 0.066
  type:
    law: schulte
    diameter: 10 mm
    braid_angle: 22.179 deg
    max_pressure: 620 kPa
    force_offset: -26.423 N
    elastic_linear: 6041.4 N
    elastic_quadratic: 30958 N
    elastic_knee: 6.7223 %
    braid_factor: 9.0572 %
    end_force_length: 54.853 mm
    end_stroke_length: 13.7 mm
    hysteresis: 0.1546 %
    max_stretch: 3 %
    fitting_mass: 42 g
festo-20:
  source: Festo's 20 mm muscle, fitted to the logs of the Agile and Adaptive Robotics lab (github.com/Agile-and-Adaptive-Robotics/Muscle_Sensory
    at e3a82772).
  rest_lengths:
  - 0.098
  - 0.397
  contractions:
  - 0.0
  - 0.204
  pressures:
  - 0.0
  - 620000.0
  error: 0.071
  type:
    law: schulte
    diameter: 20 mm
    braid_angle: 24.866 deg
    max_pressure: 600 kPa
    force_offset: -190.14 N
    elastic_linear: 4897.4 N
    elastic_quadratic: 38367 N
    elastic_knee: 6.3198 %
    braid_factor: 96.46 %
    end_force_length: 52.324 mm
    end_stroke_length: 26.0 mm
    hysteresis: 0 %
    max_stretch: 3 %
    fitting_mass: 168 g
d2:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 2 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -0.2 N
    elastic_linear: 16 N
    end_force_length: 11.0 mm
    end_stroke_length: 2.7 mm
    fitting_mass: 1.68 g
d3:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 3 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -0.45 N
    elastic_linear: 36 N
    end_force_length: 16.5 mm
    end_stroke_length: 4.1 mm
    fitting_mass: 3.78 g
d5:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 5 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -1.25 N
    elastic_linear: 100 N
    end_force_length: 27.4 mm
    end_stroke_length: 6.8 mm
    fitting_mass: 10.5 g
d7:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 7 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -2.45 N
    elastic_linear: 196 N
    end_force_length: 38.4 mm
    end_stroke_length: 9.6 mm
    fitting_mass: 20.6 g
d10:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 10 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -5 N
    elastic_linear: 400 N
    end_force_length: 54.9 mm
    end_stroke_length: 13.7 mm
    fitting_mass: 42 g
d15:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 15 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -11.2 N
    elastic_linear: 900 N
    end_force_length: 53.6 mm
    end_stroke_length: 19.8 mm
    fitting_mass: 94.5 g
d20:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 20 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -20 N
    elastic_linear: 1600 N
    end_force_length: 52.3 mm
    end_stroke_length: 26.0 mm
    fitting_mass: 168 g
d30:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 30 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -45 N
    elastic_linear: 3600 N
    end_force_length: 78.5 mm
    end_stroke_length: 39.0 mm
    fitting_mass: 378 g
d40:
  source: 'Generic, and never measured: an ideal braid with Festo''s ends.'
  type:
    law: schulte
    diameter: 40 mm
    braid_angle: 25 deg
    max_pressure: 6 bar
    force_offset: -80 N
    elastic_linear: 6400 N
    end_force_length: 104.6 mm
    end_stroke_length: 52.0 mm
    fitting_mass: 672 g
