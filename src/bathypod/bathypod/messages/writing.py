"""Builds every message that the nodes publish and that `walk --out` stores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pinocchio as pin

from bathypod.base.records import Array
from bathypod.base.vectors import quaternion_rotation
from bathypod.control.monitor import ChainStatus, Level
from bathypod.devices.declaration import QUATERNION, SCALAR, Sensor
from bathypod.devices.signals import JOINT_STATES, Commands, Sensors
from bathypod.messages.topics import SENSORS_ON, Orders
from bathypod.robot.description import Robot
from bathypod.settings.bellows import BASE_FRAME, CHANNELS, TIP_FRAME

if TYPE_CHECKING:
    from bathypod.control.bellows_estimator import Tip
    from bathypod.control.muscles.controller import Allocation
    from bathypod.control.odometry import Motion
    from bathypod.control.pilot import PilotReport
    from bathypod.control.safety.gate import GateReport
    from bathypod.sim.simulator import RootState, Simulator

Message = Any
Outbox = list[tuple[str, Message]]
"""Messages with their topics, in the order in which to send them."""

_ALLOCATION_PERIOD = _SEA_PERIOD = 0.1
_ODOMETRY_PERIOD = 0.025
_STATUS_PERIOD = 1.0


class Writer:
    """`types` has a constructor for each type by its short name: ROS's own classes, or those of rosbags."""

    def __init__(self, types: Any, robot: Robot, prefix: str = "") -> None:
        """`prefix` goes before the name of every frame."""
        self.types, self._robot, self._prefix = types, robot, prefix
        self._root = prefix + robot.skeleton.root_link
        self._sent: dict[str, tuple[object, float]] = {}

    def is_due(self, what: str, news: object, time: float, period: float = _STATUS_PERIOD) -> bool:
        """On a change, and otherwise once in a period."""
        last, sent_at = self._sent.get(what, (None, -math.inf))
        if news == last and 0 <= time - sent_at < period - 1e-6:
            return False
        self._sent[what] = news, time
        return True

    def stamp(self, time: float) -> Message:
        sec, nanosec = divmod(round(time * 1e9), 10**9)
        return self.types.Time(sec=sec, nanosec=nanosec)

    def sensors(self, stamp: Message, sensors: Sensors, with_gaps: bool = True) -> Outbox:
        """Returns each sensor's message. joint_states goes last, as it starts the controllers' tick.

        A silent sensor sends nothing `with_gaps`, and otherwise NaN, for controllers that wait for every topic.
        """
        out: Outbox = []
        for topic, carried in SENSORS_ON.items():
            values = [sensor.value_in(sensors) for sensor in carried]
            if values[0] is None and not with_gaps and carried[0].fitted.test(self._robot):
                values = [np.full(len(sensor.parts(self._robot)), math.nan) for sensor in carried]
            if values[0] is not None:
                out.append((topic, self.reading(stamp, topic, values)))
        return sorted(out, key=lambda each: each[0] == JOINT_STATES.name)

    def reading(self, stamp: Message, topic: str, values: Sequence[Array | float | None]) -> Message:
        """Returns a topic's message, from the `values` of each of the `SENSORS_ON` it."""
        first, *_ = carried = SENSORS_ON[topic]
        fields = dict(self._field(*each) for each in zip(carried, values, strict=True) if each[1] is not None)
        if first.topic.names:
            fields[first.topic.names] = list(first.parts(self._robot))
        header = self.types.Header(stamp=stamp, frame_id="" if first.topic == JOINT_STATES else self._root)
        return getattr(self.types, first.topic.message_type.rpartition("/")[2])(header=header, **fields)

    def pressures(self, header: Message, topics: Sequence[str], signals: Sensors | Commands) -> Outbox:
        """On a topic for the muscles and one for the bellows."""
        names = self._robot.muscles.channel_names, CHANNELS
        return [
            (topic, self.types.Pressures(header=header, names=list(channels), pascals=values.tolist()))
            for topic, channels, values in zip(
                topics, names, (signals.muscle_pressures, signals.bellows_pressures), strict=True
            )
            if values is not None
        ]

    def orders(self, stamp: Message, topics: Orders, commands: Commands) -> Outbox:
        out = self.pressures(self.types.Header(stamp=stamp), topics[1:], commands)
        if self._robot.joint_names and not (commands.positions is None and commands.torques is None):
            arrays = {"position": commands.positions, "effort": commands.torques}
            out.append((topics.joints, self._joint_state(stamp, arrays)))
        return out

    def odometry(self, stamp: Message, topic: str, root: "RootState | Motion") -> Outbox:
        """Where the robot is, in truth or by its estimate. Its twist is in its own frame."""
        types, header = self.types, self.types.Header(stamp=stamp, frame_id=self._prefix + "odom")
        rotation, orientation = (
            np.array(quaternion_rotation(*root.orientation)),
            self._quaternion(root.orientation),
        )
        twist = types.Twist(
            linear=self._vector(root.velocity @ rotation), angular=self._vector(root.spin @ rotation)
        )
        pose_covariance, twist_covariance = (
            np.diag(getattr(root, key, np.zeros(6)) ** 2).ravel()
            for key in ("pose_deviation", "twist_deviation")
        )
        odometry = types.Odometry(
            header=header,
            child_frame_id=self._root,
            pose=types.PoseWithCovariance(
                pose=self._pose(root.position, orientation), covariance=pose_covariance
            ),
            twist=types.TwistWithCovariance(twist=twist, covariance=twist_covariance),
        )
        if topic != "odom":
            return [(topic, odometry)]
        placed = self._frame(header, self._root, root.position, orientation)
        return [(topic, odometry), ("/tf", types.TFMessage(transforms=[placed]))]

    def sea(self, stamp: Message, simulator: "Simulator") -> Outbox:
        """When that is due, if there is anything to tell."""
        types, truth = self.types, simulator.truth
        if not (len(truth.sea) and self.is_due("sea", None, simulator.time, _SEA_PERIOD)):
            return []
        reserves, tensions = (each.tolist() or [math.nan] * 2 for each in (truth.reserves, truth.tensions))
        state = types.SeaState(
            header=types.Header(stamp=stamp, frame_id=self._prefix + "odom"),
            time=simulator.time,
            surface=truth.sea.item(0),
            flow=self._vector(truth.sea[1:]),
            sliding_reserve=reserves[0],
            tipping_reserve=reserves[1],
            tension=tensions[0],
            greatest_tension=tensions[1],
            tether=[types.Point(x=x, y=y, z=z) for x, y, z in simulator.tether.tolist()],
        )
        return [("sea", state)]

    def estimate_is_due(self, time: float) -> bool:
        return self.is_due("estimate", None, time, _ODOMETRY_PERIOD)

    def pilot(self, stamp: Message, time: float, node: str, report: "PilotReport") -> Outbox:
        """Its diagnostic, when that is due."""
        complaints = report.warnings | report.shortfalls
        if not self.is_due("pilot", [report.doing, *complaints], time):
            return []
        level = Level.WARN if complaints else Level.OK
        return self.diagnostic(stamp, level, node, "; ".join(complaints.values()) or report.doing)

    def plan(self, points: Sequence[Sequence[float]]) -> Message:
        """With no heading to end on."""
        header, nowhere = self.types.Header(frame_id=self._prefix + "odom"), self._quaternion(np.zeros(4))
        poses = [self._pose(np.array([x, y, 0.0]), nowhere) for x, y in points]
        return self.types.Path(
            header=header, poses=[self.types.PoseStamped(header=header, pose=pose) for pose in poses]
        )

    def link_frames(self, stamp: Message, angles: Array, moving: bool) -> list[Message]:
        """Of the URDF's moving joints, or of its fixed ones, as robot_state_publisher gives them."""
        joints = self._robot.skeleton.joint_placements(angles, moving)
        return [self._placed(stamp, parent, child, placement) for parent, child, placement in joints]

    def mount_frame(self) -> list[Message]:
        """The bellows' base on its link, unless the URDF has that frame."""
        skeleton, bellows = self._robot.skeleton, self._robot.settings.bellows
        if not bellows or BASE_FRAME in skeleton.links:
            return []
        placement = pin.SE3(pin.rpy.rpyToMatrix(*bellows.mount.rpy), np.array(bellows.mount.xyz))
        return [
            self._placed(self.types.Time(), bellows.mount.link or skeleton.root_link, BASE_FRAME, placement)
        ]

    def tip(self, stamp: Message, tip: "Tip", with_frame: bool = True) -> Outbox:
        types, header = self.types, self.types.Header(stamp=stamp, frame_id=self._prefix + BASE_FRAME)
        turn = pin.Quaternion(tip.rotation).coeffs()
        orientation = self._quaternion(math.copysign(1.0, turn[3]) * turn)
        pose = types.PoseWithCovariance(
            pose=self._pose(tip.position, orientation), covariance=tip.covariance.ravel()
        )
        out = [("bellows/tip", types.PoseWithCovarianceStamped(header=header, pose=pose))]
        if with_frame:
            placed = self._frame(header, self._prefix + TIP_FRAME, tip.position, orientation)
            out.append(("/tf", types.TFMessage(transforms=[placed])))
        if contact := tip.contact:
            force, torque = self._vector(contact.force), self._vector(np.cross(tip.position, contact.force))
            wrench = types.WrenchStamped(header=header, wrench=types.Wrench(force=force, torque=torque))
            certainty = {
                "covariance": contact.covariance.ravel(),
                "sideways_deviation": contact.sideways_deviation,
            }
            out += [
                ("bellows/tip_force", wrench),
                ("bellows/contact", types.ContactForce(header=header, force=force, **certainty)),
            ]
        return out

    def allocation(self, stamp: Message, time: float, allocation: "Allocation") -> Outbox:
        """Ten a second, and one at once when the guard gives up something else."""
        gave_up = [chain.gave_up for chain in allocation.chains]
        if not self.is_due("allocation", gave_up, time, _ALLOCATION_PERIOD):
            return []
        chains = [self.types.ChainAllocation(**asdict(chain)) for chain in allocation.chains]
        return [
            (
                "muscles/allocation",
                self.types.Allocation(header=self.types.Header(stamp=stamp), chains=chains),
            )
        ]

    def stability(self, stamp: Message, statuses: Sequence[ChainStatus]) -> Outbox:
        chains = [self._chain(status) for status in statuses]
        return [("stability", self.types.Stability(header=self.types.Header(stamp=stamp), chains=chains))]

    def chain_diagnostics(
        self, stamp: Message, time: float, node: str, statuses: Sequence[ChainStatus]
    ) -> Outbox:
        out: Outbox = []
        for status in statuses:
            if self.is_due(name := f"{node}: {status.chain.name}", (status.level, status.verdict), time):
                margin = status.assessment.margin if status.assessment else math.nan
                out += self.diagnostic(
                    stamp, status.level, name, status.message, verdict=status.verdict, margin=margin
                )
        return out

    def gate_state(self, stamp: Message, gate: "GateReport") -> Outbox:
        header = self.types.Header(stamp=stamp)
        return [
            (
                "safety/state",
                self.types.SafetyState(header=header, state=str(gate.state), fault=gate.fault or ""),
            )
        ]

    def gate(self, stamp: Message, time: float, node: str, gate: "GateReport") -> Outbox:
        """Its state and its diagnostic, when they are due."""
        if not self.is_due("gate", gate.news, time):
            return []
        level = Level.ERROR if gate.fault else Level.WARN if gate.problem or gate.warnings else Level.OK
        return self.gate_state(stamp, gate) + self.diagnostic(
            stamp,
            level,
            node,
            str(gate),
            problem_now=gate.problem or "none",
            fault_code=gate.fault.code if gate.fault else "none",
        )

    def diagnostic(self, stamp: Message, level: Level, name: str, text: str, **values: object) -> Outbox:
        types, robot = self.types, self._robot.settings.source.stem
        pairs = [types.KeyValue(key=key, value=str(value)) for key, value in values.items()]
        status = types.DiagnosticStatus(
            level=bytes([level]), name=name, message=text, hardware_id=robot, values=pairs
        )
        return [("/diagnostics", types.DiagnosticArray(header=types.Header(stamp=stamp), status=[status]))]

    def _field(self, sensor: Sensor, value: Any) -> tuple[str, Any]:
        """Returns a reading as a message's field. A field that holds others is named for its type, as `twist` is."""
        values = np.ravel(value + sensor.offset if sensor.offset else value)
        if sensor.shape.has or sensor.shape is SCALAR:
            held = values.tolist() if sensor.shape.has else values.item()
        else:
            held = self._quaternion(values) if sensor.shape is QUATERNION else self._vector(values)
        *outer, name = sensor.path.split(".")
        for holder in reversed(outer):
            name, held = holder, getattr(self.types, holder.title())(**{name: held})
        return name, held

    def _chain(self, status: ChainStatus) -> Message:
        numbers: dict[str, object] = {"margin": math.nan}
        if found := status.assessment:
            numbers = {
                "margin": found.margin,
                "minors": found.minors.values.tolist(),
                "minor_signs": found.minors.signs.astype(int).tolist(),
                "minor_log10": found.minors.log10.tolist(),
                "mode": found.mode.angles.tolist(),
                "shape": found.shape or "",
            }
        return self.types.ChainStability(
            name=status.chain.name,
            joints=list(status.chain.joint_names),
            verdict=str(status.verdict),
            near_buckling=status.near_buckling,
            angles_measured=status.measured,
            **numbers,
        )

    def _joint_state(self, stamp: Message, arrays: Mapping[str, Array | None]) -> Message:
        fields = {key: values.tolist() for key, values in arrays.items() if values is not None}
        return self.types.JointState(
            header=self.types.Header(stamp=stamp), name=list(self._robot.joint_names), **fields
        )

    def _placed(self, stamp: Message, parent: str, child: str, placement: pin.SE3) -> Message:
        pose, header = (
            pin.SE3ToXYZQUAT(placement),
            self.types.Header(stamp=stamp, frame_id=self._prefix + parent),
        )
        return self._frame(header, self._prefix + child, pose[:3], self._quaternion(pose[3:]))

    def _frame(self, header: Message, child: str, position: Array, orientation: Message) -> Message:
        transform = self.types.Transform(translation=self._vector(position), rotation=orientation)
        return self.types.TransformStamped(header=header, child_frame_id=child, transform=transform)

    def _pose(self, position: Array, orientation: Message) -> Message:
        x, y, z = position.tolist()
        return self.types.Pose(position=self.types.Point(x=x, y=y, z=z), orientation=orientation)

    def _vector(self, values: Array) -> Message:
        x, y, z = values.tolist()
        return self.types.Vector3(x=x, y=y, z=z)

    def _quaternion(self, values: Array) -> Message:
        x, y, z, w = values.tolist()
        return self.types.Quaternion(x=x, y=y, z=z, w=w)
