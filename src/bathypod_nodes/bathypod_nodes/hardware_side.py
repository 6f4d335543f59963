"""The namespace that keeps a real robot apart from simulations and bags."""

from bathypod_nodes.robot_node import RobotNode

HARDWARE = "hardware"


def on_hardware(node: RobotNode) -> bool:
    return HARDWARE in node.get_namespace().split("/")
