# One pressure for each named channel, relative to the water around the actuator.
std_msgs/Header header
string[] names
float64[] pascals
