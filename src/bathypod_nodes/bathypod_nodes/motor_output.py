"""Joint commands in the forms that ros2_control's controllers take."""

from builtin_interfaces.msg import Duration
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bathypod.control.hardware.wiring import motor_order
from bathypod.signals import CONTROL_PERIOD
from bathypod.vectors import Array
from bathypod_nodes.command_topics import Answer
from bathypod_nodes.robot_node import RELIABLE, RobotNode

_TOPICS = {
    "trajectory": (JointTrajectory, "joint_trajectory_controller/joint_trajectory"),
    "array": (Float64MultiArray, "forward_position_controller/commands"),
}
_REACH_IN = Duration(nanosec=round(2 * CONTROL_PERIOD * 1e9))
"""Two periods, so that a late message does not stop the joint."""


class MotorOutput:
    def __init__(self, node: RobotNode, output: str, order: list[str]) -> None:
        self._output, self._joints = output, motor_order(node.robot, output, order)
        self._names = [node.robot.joint_names[joint] for joint in self._joints]
        self._publisher = node.create_publisher(*_TOPICS[output], RELIABLE)

    def answer(self, positions: Array) -> Answer:
        """A trajectory has no stamp, which starts it on arrival whatever the controller's clock reads."""
        ordered = positions[self._joints].tolist()
        if self._output == "array":
            return [(self._publisher, Float64MultiArray(data=ordered))]
        point = JointTrajectoryPoint(positions=ordered, time_from_start=_REACH_IN)
        return [(self._publisher, JointTrajectory(joint_names=self._names, points=[point]))]
