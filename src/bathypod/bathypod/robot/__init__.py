"""One immutable description of a robot, and its kinematics."""

from bathypod.robot.pinocchio_check import check_pinocchio

check_pinocchio()
