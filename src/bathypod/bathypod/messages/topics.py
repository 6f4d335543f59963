"""The robot's topics, with their types. A name with no leading slash is in its namespace."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bathypod.robot.description import Robot


class Orders(NamedTuple):
    """The three topics that carry one `Commands`."""

    joints: str
    muscles: str
    bellows: str


TARGETS = Orders("joint_targets", "muscles/pressure_targets", "bellows/pressure_targets")
"""From the controller. Only a user's gives pressures."""
REQUESTS = Orders("joint_targets", "muscles/pressure_requests", "bellows/pressure_requests")
"""To the safety gate."""
COMMANDS = Orders("joint_commands", "muscles/pressure_commands", "bellows/pressure_commands")
"""To the actuators."""

SENSORS = {
    "joint_states": "sensor_msgs/msg/JointState",
    "imu/data": "sensor_msgs/msg/Imu",
    "ambient_pressure": "sensor_msgs/msg/FluidPressure",
    "tank_pressure": "sensor_msgs/msg/FluidPressure",
    "velocity": "geometry_msgs/msg/TwistStamped",
    "feet/forces": "bathypod_msgs/msg/FootForces",
    "muscles/pressures": "bathypod_msgs/msg/Pressures",
    "muscles/air": "bathypod_msgs/msg/Air",
    "bellows/pressures": "bathypod_msgs/msg/Pressures",
    "bellows/measured_tip": "geometry_msgs/msg/PointStamped",
}
SIMULATED = [topic for topic in SENSORS if topic not in ("joint_states", "bellows/measured_tip")]
"""What else the simulator senses, and a user's controller is given."""
ODOMETRY = dict.fromkeys(("odom", "odom/estimate", "odom/truth"), "nav_msgs/msg/Odometry")
"""`odom` goes with odom to base_link on /tf. The estimate and the truth have their own names when they are not that."""
USER_ORDERS = {
    "cmd_vel": "geometry_msgs/msg/Twist",
    "goal_pose": "geometry_msgs/msg/PoseStamped",
    "plan": "nav_msgs/msg/Path",
    "gait": "std_msgs/msg/String",
    "posture": "sensor_msgs/msg/JointState",
    "stiffness": "std_msgs/msg/Float64",
    "muscles/manual_pressures": "bathypod_msgs/msg/Pressures",
    "bellows/aim": "geometry_msgs/msg/Vector3Stamped",
}
CONTROL_ORDERS = {
    topic: "sensor_msgs/msg/JointState" if topic == orders.joints else "bathypod_msgs/msg/Pressures"
    for orders in (TARGETS, REQUESTS, COMMANDS)
    for topic in orders
}
FINDINGS = {
    "muscles/allocation": "bathypod_msgs/msg/Allocation",
    "safety/state": "bathypod_msgs/msg/SafetyState",
    "sea": "bathypod_msgs/msg/SeaState",
    "stability": "bathypod_msgs/msg/Stability",
    "bellows/tip": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "bellows/tip_force": "geometry_msgs/msg/WrenchStamped",
    "bellows/contact": "bathypod_msgs/msg/ContactForce",
    "/tf": "tf2_msgs/msg/TFMessage",
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
}
CONSTANTS = {
    "provenance": "std_msgs/msg/String",
    "robot_description": "std_msgs/msg/String",
    "/tf_static": "tf2_msgs/msg/TFMessage",
}
TYPES = SENSORS | ODOMETRY | USER_ORDERS | CONTROL_ORDERS | FINDINGS | CONSTANTS
"""All that a recording holds."""
UNRECORDED = {
    "clock": "rosgraph_msgs/msg/Clock",
    "estop": "std_msgs/msg/Bool",
    "deadman": "std_msgs/msg/Bool",
}
PACKAGES = (
    "builtin_interfaces",
    "std_msgs",
    *dict.fromkeys(kind.partition("/")[0] for kind in TYPES.values()),
)
STAMPED_CMD_VEL = "geometry_msgs/msg/TwistStamped"

HARDWARE = "hardware"
"""The namespace that keeps a real robot apart from simulations and bags."""


def present(robot: "Robot", *topics: str) -> list[str]:
    """Those of these topics that the robot has a use for."""
    settings = robot.settings
    needs = {
        "muscles": robot.muscles.names,
        "bellows": settings.bellows,
        "imu": not settings.fixed_base,
        "feet": robot.legs and not settings.fixed_base,
        "sea": settings.has_sea,
        "tank_pressure": settings.valves.tank,
        "velocity": settings.sensors.velocity,
        "joint_targets": robot.joint_names,
        "joint_commands": settings.motors,
    }
    return [topic for topic in topics if needs.get(topic.partition("/")[0], True)]


def full_name(namespace: str, topic: str) -> str:
    return topic if topic.startswith("/") else "/" + f"{namespace}/{topic}".strip("/")


def is_latched(name: str) -> bool:
    return name.endswith(tuple(full_name("", topic) for topic in (*CONSTANTS, "safety/state")))


def harmless(namespace: str) -> str:
    """A real robot listens only under `hardware/`, so nothing is ever stored or played there."""
    return "/".join(part for part in namespace.split("/") if part and part != HARDWARE)


def hidden(topic: str) -> str:
    """The name under which a topic drives real actuators. `ros2 bag record -a` leaves such names out."""
    folder, slash, name = topic.rpartition("/")
    return f"{folder}{slash}_{name}"
