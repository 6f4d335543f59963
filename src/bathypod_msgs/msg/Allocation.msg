# What the buckling guard gave up.
std_msgs/Header header
ChainAllocation[] chains
