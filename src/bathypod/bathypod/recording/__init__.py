"""What the messages hold, and bags of them: written, read and reported on without ROS."""
