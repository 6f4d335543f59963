"""Lets a controller know whether the safety gate is passing its requests on."""

from bathypod.control.safety.gate import State
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.robot_node import LATCHED, RobotNode

SAFETY_STATE = "safety/state"


class GateState:
    def __init__(self, node: RobotNode) -> None:
        self.active = True
        """Until a gate says otherwise, so that a controller can be tried alone."""
        node.create_subscription(SafetyState, SAFETY_STATE, self._on_state, LATCHED)

    def _on_state(self, message: SafetyState) -> None:
        self.active = message.state == State.ACTIVE
