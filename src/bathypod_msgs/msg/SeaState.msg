# What a simulated sea is doing to the robot. Points and vectors are in the frame of the true odometry.
std_msgs/Header header
float64 time                    # s, since the waves began
float64 surface                 # m, of the surface over its still level, above the robot
geometry_msgs/Vector3 flow      # m/s, of the water at the root link
float64 sliding_reserve         # from 1 down to 0, which matter while it stands; NaN if it has no feet
float64 tipping_reserve
float64 tension                 # N, of the tether at the robot; NaN if it has none
float64 greatest_tension        # N, anywhere along it so far
geometry_msgs/Point[] tether    # from the anchor to the robot
