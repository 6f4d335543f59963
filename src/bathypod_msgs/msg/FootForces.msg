# The seabed's upward force on each foot, by the name of its link.
std_msgs/Header header
string[] names
float64[] newtons
