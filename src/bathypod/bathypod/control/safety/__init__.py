"""The safety gate: the only source of actuator commands."""
