"""What the launch files share. It runs in the Python of `ros2 launch`, so it imports nothing of the core."""
