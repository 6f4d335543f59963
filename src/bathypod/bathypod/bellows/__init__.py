"""Three parallel bellows between a base and a tip plate, after Joli, Seguy and Feng.

`solver.solve` gives the shape under a load, and `aim.aim` the pressures for a direction. `stack` has
actuators in series, and `convolution` the stiffnesses of a fold.

Inside, a twist is (v, w) and a wrench (f, m), both along the base frame's axes and about its origin. So
written, the wrench in a bellows is the same at every section.
"""
