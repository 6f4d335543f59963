"""From any quadruped's URDF to a robot file that walks."""
