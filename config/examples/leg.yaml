# Muscles routed on a URDF: one leg of the bundled quadruped, carrying a quarter of its weight in water.
# Every value is our own choice.
format: 2
urdf: motor
stand: {lf_hip: 0.5, lf_ankle: -1.0}
muscle_types:
  thick: {law: schulte, diameter: 25 mm, braid_angle: 25 deg, max_pressure: 6 bar}
muscles:
  - name: hip_front
    <<: &mounting {type: thick, precontraction: 10 %, pressure: 3 bar}
    group: hip
    path: [{link: base_link, at: [0.48, 0.34, -0.02]}, {link: lf_leg, at: [0.04, 0, -0.25]}]
  - name: hip_back
    <<: *mounting
    group: hip
    path: [{link: base_link, at: [0.28, 0.34, 0.05]}, {link: lf_leg, at: [-0.04, 0, -0.25]}]
  - name: ankle_front
    <<: *mounting
    group: ankle
    path: [{link: lf_leg, at: [0.04, 0, -0.2]}, {link: lf_foot, at: [0.06, 0, 0]}]
  - name: ankle_back
    <<: *mounting
    group: ankle
    path:  # through an eyelet, which keeps it off the joint
      - {link: lf_leg, at: [-0.04, 0, -0.2]}
      - {link: lf_leg, at: [-0.07, 0, -0.36]}
      - {link: lf_foot, at: [-0.07, 0, 0]}
chains:
  left_front:
    joints: [lf_hip, lf_ankle]
    loads: [{link: lf_toe, weight_share: 25 %}]
