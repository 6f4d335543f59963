# All the air that has been used, at one atmosphere.
std_msgs/Header header
float64 normal_litres
