# An estimated force on a point, in newtons along the axes of header.frame_id, and how certain it is.
std_msgs/Header header
geometry_msgs/Vector3 force

# Row-major, in N^2. It assumes nothing of the force's direction.
float64[9] covariance

# The standard deviation in the worst direction, given that the force is across the probe's axis.
float64 sideways_deviation
