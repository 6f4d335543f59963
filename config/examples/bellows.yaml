# The nickel catheter tip of Joli, Seguy and Feng. docs/bellows.md#the-bellows-file explains the keys.
format: 2
bellows:
  convolutions: 100                   # paper
  pitch: 0.25 mm                      # paper
  sections: 100                       # paper; optional, and 250 by default, which is closer to the limit
  axial_stiffness: 21.145 N/mm        # paper; each stiffness is that of one convolution
  bending_stiffness: 4.8055 N*mm/rad  # paper
  twist_stiffness: 2000 N*mm/rad      # ours, that of a thin tube; optional
  area: 2.0106 mm^2                   # ours, from the paper's 1.6 mm diameter; it prints 2.1
  offset: 5 mm                        # paper; from the actuator's axis to each bellows
  max_pressure: 1.5 MPa               # ours
