# Yang et al.'s quadruped, with a motor in each joint. "Paper" marks their values; the rest are ours.
format: 1
urdf: motor
feet: [lf_toe, rf_toe, lh_toe, rh_toe]
stand:
  lf_hip: 0.5
  lf_ankle: -1.0
  rf_hip: 0.5
  rf_ankle: -1.0
  lh_hip: -0.5
  lh_ankle: 1.0
  rh_hip: -0.5
  rh_ankle: 1.0
motors:
  stiffness: 2000 N*m/rad
  damping: 40 N*m*s/rad
seabed:
  k_pz: 4000 N/m    # paper
  k_dz: 1000 N*s/m  # paper
  k_px: 2800 N/m    # paper
  k_dx: 800 N*s/m   # paper
