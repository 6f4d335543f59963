"""The content of the standard parts of messages, and of what a robot senses.

The nodes and `walk --out` both build their messages here. `kinds` has a constructor for each type, by its
short name: the nodes pass ROS's own classes, and a bag's writer passes those of rosbags.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bathypod.settings.bellows import CHANNELS
from bathypod.signals import Imu, Sensors
from bathypod.vectors import Array, quaternion_rotation

if TYPE_CHECKING:
    from bathypod.robot.description import Robot
    from bathypod.sim.simulator import RootState

Kinds = Any
Message = Any
Outbox = list[tuple[str, Message]]
"""Messages with their topics, in the order in which to send them."""


def stamp_at(kinds: Kinds, time: float) -> Message:
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return kinds.Time(sec=sec, nanosec=nanosec)


def xyz(values: Array) -> dict[str, float]:
    """The fields of a Vector3, a Point or, with four values, a Quaternion."""
    return dict(zip("xyzw", values.tolist(), strict=False))


def joint_state(kinds: Kinds, stamp: Message, names: Sequence[str], **arrays: Array | None) -> Message:
    """`arrays` are position, velocity and effort."""
    fields = {key: values.tolist() for key, values in arrays.items() if values is not None}
    return kinds.JointState(header=kinds.Header(stamp=stamp), name=list(names), **fields)


def pressures(kinds: Kinds, header: Message, names: Sequence[str], pascals: Array) -> Message:
    return kinds.Pressures(header=header, names=list(names), pascals=pascals.tolist())


def imu_message(kinds: Kinds, header: Message, imu: Imu) -> Message:
    return kinds.Imu(
        header=header,
        orientation=kinds.Quaternion(**xyz(imu.orientation)),
        angular_velocity=kinds.Vector3(**xyz(imu.angular_velocity)),
        linear_acceleration=kinds.Vector3(**xyz(imu.linear_acceleration)),
    )


def frame(kinds: Kinds, header: Message, child: str, position: Array, orientation: Message) -> Message:
    """Where `child` is in the header's frame."""
    transform = kinds.Transform(translation=kinds.Vector3(**xyz(position)), rotation=orientation)
    return kinds.TransformStamped(header=header, child_frame_id=child, transform=transform)


def diagnostic(
    kinds: Kinds, stamp: Message, level: bytes, name: str, text: str, robot: str, values: Mapping[str, object]
) -> Message:
    pairs = [kinds.KeyValue(key=key, value=str(value)) for key, value in values.items()]
    status = kinds.DiagnosticStatus(level=level, name=name, message=text, hardware_id=robot, values=pairs)
    return kinds.DiagnosticArray(header=kinds.Header(stamp=stamp), status=[status])


def sensor_messages(kinds: Kinds, robot: "Robot", prefix: str, stamp: Message, sensors: Sensors) -> Outbox:
    """joint_states goes last, as it starts the controllers' tick."""
    header = kinds.Header(stamp=stamp, frame_id=prefix + robot.skeleton.root_link)
    out = [("ambient_pressure", kinds.FluidPressure(header=header, fluid_pressure=sensors.ambient_pressure))]
    if sensors.imu is not None:
        out.append(("imu/data", imu_message(kinds, header, sensors.imu)))
    if sensors.velocity is not None:
        twist = kinds.Twist(linear=kinds.Vector3(**xyz(sensors.velocity)))
        out.append(("velocity", kinds.TwistStamped(header=header, twist=twist)))
    if sensors.foot_forces is not None:
        feet, newtons = [leg.foot for leg in robot.legs], sensors.foot_forces.tolist()
        out.append(("feet/forces", kinds.FootForces(header=header, names=feet, newtons=newtons)))
    if sensors.muscle_pressures is not None:
        channels = robot.muscles.channel_names
        out.append(("muscles/pressures", pressures(kinds, header, channels, sensors.muscle_pressures)))
        out.append(("muscles/air", kinds.Air(header=header, normal_litres=sensors.air)))
    if sensors.bellows_pressures is not None:
        out.append(("bellows/pressures", pressures(kinds, header, CHANNELS, sensors.bellows_pressures)))
    arrays = {"position": sensors.positions, "velocity": sensors.velocities, "effort": sensors.efforts}
    out.append(("joint_states", joint_state(kinds, stamp, robot.joint_names, **arrays)))
    return out


def truth_messages(kinds: Kinds, robot: "Robot", prefix: str, stamp: Message, root: "RootState") -> Outbox:
    """Where a simulated robot truly is. Its twist is in its own frame."""
    header, base = kinds.Header(stamp=stamp, frame_id=prefix + "odom"), prefix + robot.skeleton.root_link
    orientation = kinds.Quaternion(**xyz(root.orientation))
    rotation = np.array(quaternion_rotation(*root.orientation))
    twist = kinds.Twist(
        linear=kinds.Vector3(**xyz(root.velocity @ rotation)),
        angular=kinds.Vector3(**xyz(root.spin @ rotation)),
    )
    pose = kinds.Pose(position=kinds.Point(**xyz(root.position)), orientation=orientation)
    odometry = kinds.Odometry(
        header=header,
        child_frame_id=base,
        pose=kinds.PoseWithCovariance(pose=pose),
        twist=kinds.TwistWithCovariance(twist=twist),
    )
    placed = frame(kinds, header, base, root.position, orientation)
    return [("odom", odometry), ("/tf", kinds.TFMessage(transforms=[placed]))]
