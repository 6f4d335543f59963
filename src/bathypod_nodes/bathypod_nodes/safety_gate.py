"""joint_targets to joint_commands, within the joints' limits. It holds still when the targets stop."""

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState

from bathypod.control.safety import SafetyGate
from bathypod.signals import Sensors
from bathypod_nodes.conversions import by_name, joint_state
from bathypod_nodes.robot_node import RELIABLE, STEADY_CLOCK, RobotNode, run
from bathypod_nodes.sensor_reader import read_sensors
from bathypod_nodes.ticker import JOINT_STATES, Answer, Inputs, Source, Ticker

TARGETS = Source("joint_targets", JointState, upstream=True)


class SafetyGateNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("safety_gate")
        self._gate = SafetyGate(self.robot)
        self._gate.update(Sensors(0.0, self.robot.stand.copy()), self.robot.stand.copy())  # Compile first.
        self._gate.reset()
        self._commands = self.create_publisher(JointState, "joint_commands", RELIABLE)
        Ticker(self, [TARGETS], self._tick, self._gate.reset)
        self.create_timer(1.0, self._report, clock=STEADY_CLOCK)

    def _tick(self, inputs: Inputs) -> Answer:
        names, message, fault = self.robot.joint_names, inputs.get(TARGETS.topic), self._gate.fault
        targets = None if message is None else by_name(names, message.name, message.position)
        commands = self._gate.update(read_sensors(self, inputs), targets)
        if self._gate.fault != fault:
            self._report()
        if commands.positions is None:
            return []
        return [
            (
                self._commands,
                joint_state(inputs[JOINT_STATES].header.stamp, names, position=commands.positions),
            )
        ]

    def _report(self) -> None:
        fault = self._gate.fault
        self.diagnose(
            DiagnosticStatus.ERROR if fault else DiagnosticStatus.OK,
            f"holding: {fault}" if fault else "active",
        )


def main() -> None:
    run(SafetyGateNode)
