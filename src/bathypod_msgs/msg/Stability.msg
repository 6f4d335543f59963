# Whether each chain of a robot would hold its posture. The stamp is that of the newest measurements judged.
std_msgs/Header header
ChainStability[] chains
