string STABLE=stable
string BUCKLES=buckles
# A margin of zero, which is not stable.
string NEUTRAL=neutral
# Vented, or no muscle pulls.
string SLACK=slack
# Measurements are missing. The margin is then NaN, and the arrays of numbers are empty.
string STALE=stale

string name
string[] joints
string verdict
# False if the commanded angle stood in for any joint, for want of a sensor.
bool angles_measured

# The least eigenvalue of the energy's Hessian, in N m/rad.
float64 margin
# It is stable, but by less than monitor.warn_margin.
bool near_buckling

# Its leading principal minors. One that no float can hold is NaN, but keeps its sign and logarithm.
float64[] minors
int8[] minor_signs
float64[] minor_log10

# The fastest-growing or else the slowest mode, by joint, scaled so that its largest angle is 1.
float64[] mode
# "bow" or "zigzag" if the margin is negative, and otherwise empty.
string shape
