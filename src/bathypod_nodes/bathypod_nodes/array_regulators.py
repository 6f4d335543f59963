"""Pressure commands to regulators/_commands, and regulators/readings to pressures, as Float64MultiArray."""

from std_msgs.msg import Float64MultiArray

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.messages.topics import hidden
from bathypod_nodes.regulator_node import RegulatorNode
from bathypod_nodes.robot_node import RELIABLE, run


class ArrayRegulators(RegulatorNode):
    def __init__(self) -> None:
        super().__init__("array_regulators")
        self._signals = self.create_publisher(Float64MultiArray, hidden("regulators/commands"), RELIABLE)
        self.create_subscription(Float64MultiArray, "regulators/readings", self._on_readings, self.sensor_qos)

    def drive(self, signals: Array) -> None:
        self._signals.publish(Float64MultiArray(data=signals.tolist()))

    def _on_readings(self, message: Float64MultiArray) -> None:
        try:
            self.receive(message.data)
            self.link_problem = None
        except InputError as error:
            self.link_problem = f"regulators/readings is ignored: {error}"


def main() -> None:
    run(ArrayRegulators)
