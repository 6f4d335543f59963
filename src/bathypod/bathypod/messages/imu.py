"""From what an IMU or a Doppler log reports in its own frame to the motion of the root link, as REP 145 has it.

A message's `frame_id` names the sensor's axes, and its orientation is that of those axes in the world. The world
is east, north, up, unless the name ends in `_ned`: then it is north, east, down.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import mul
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial.transform import Rotation

from bathypod.base.errors import InputError
from bathypod.base.quantities import GRAVITY
from bathypod.base.records import Array
from bathypod.base.vectors import ZERO, AnyVector, quaternion_rotation
from bathypod.devices.signals import Imu
from bathypod.messages.doppler import BottomLock, is_dvl, logged_velocity, stated_covariance

if TYPE_CHECKING:
    from bathypod.robot.skeleton import Skeleton

Rows = Sequence[Sequence[float]]

_BASIS = Rotation.from_quat(np.eye(4))
"""A product of quaternions is linear in each, so its values for these four are a matrix that does the same."""
_NED_TO_ENU = (Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]]) * _BASIS).as_quat().T.tolist()
_UNMEASURED = [math.nan] * 3
_SMOOTHING = 0.02
"""Each sample's share in the mean of the accelerometer, so that no single jolt turns that over."""
_LOOKING_DOWN = np.diag([1.0, -1.0, -1.0])
"""By its definition, a Dvl has x forward and z towards the seabed."""
_MOST_DEVIATION = 0.2
"""A Doppler log that is less sure than this, in m/s, says less of a walker's speed than the legs do."""


def has_orientation(message: Any) -> bool:
    """Says whether a sensor_msgs/Imu has one. A covariance of -1 marks that it has none, and so do zeros."""
    turn = message.orientation
    return (
        not message.orientation_covariance[0] < 0 and 0.5 < math.hypot(turn.x, turn.y, turn.z, turn.w) < 1.5
    )


def sensor_orientation(message: Any) -> Sequence[float] | None:
    """Returns the orientation of a sensor_msgs/Imu's own frame in a world with z up, if it has one."""
    if not has_orientation(message):
        return None
    turn = message.orientation
    size = math.hypot(*(parts := (turn.x, turn.y, turn.z, turn.w)))
    unit = [part / size for part in parts]
    return _product(_NED_TO_ENU, unit) if message.header.frame_id.endswith("_ned") else unit


def _product(rows: Rows, vector: Sequence[float]) -> list[float]:
    """For so few numbers, a node that has just woken takes longer to call NumPy than to do without."""
    return [sum(map(mul, row, vector)) for row in rows]


@dataclass
class _Mount:
    axes: Rows
    """The sensor's, in the root's frame."""
    turn: Rows
    """Takes the sensor's quaternion to the root's."""
    upwards: float | None = None
    """The mean of what the accelerometer reads along the world's z."""


class ImuMounts:
    """This knows how the IMU and the Doppler log are mounted, by the frames that their messages name."""

    def __init__(
        self, root: str, fixed_links: Mapping[str, Array], prefix: str = "", places: Mapping[str, Array] = {}
    ) -> None:
        """`fixed_links` and `places` have the rotation and the origin of each link that is fixed to the root."""
        self._root, self._links, self._prefix, self._places = root, fixed_links, prefix, places
        self._mounts: dict[str, _Mount] = {}
        self._spin: AnyVector = ZERO
        """The root's, by the IMU's last message."""
        self._logged = ZERO, np.zeros(3)
        """The Doppler log's last reading, and the root's velocity by that."""
        self._lock = BottomLock()

    @classmethod
    def of(cls, skeleton: "Skeleton", prefix: str = "") -> "ImuMounts":
        """Returns the mounts that a robot's URDF gives."""
        fixed = {name: link.rotation for name, link in skeleton.links.items() if link.body == 0}
        return cls(skeleton.root_link, fixed, prefix, {name: skeleton.links[name].position for name in fixed})

    def at_root(self, message: Any) -> Imu | None:
        """Returns an IMU's reading in the root's axes. The acceleration is still that of the sensor's own place."""
        if (orientation := sensor_orientation(message)) is None:
            return None
        frame = message.header.frame_id
        mount = self._mounts.get(frame) or self._mounts.setdefault(frame, self._find(frame))
        turn = _product(mount.turn, orientation)
        spin, force = (
            _UNMEASURED if covariance[0] < 0 else _product(mount.axes, (vector.x, vector.y, vector.z))
            for vector, covariance in (
                (message.angular_velocity, message.angular_velocity_covariance),
                (message.linear_acceleration, message.linear_acceleration_covariance),
            )
        )
        self._spin = (spin[0], spin[1], spin[2]) if math.isfinite(sum(spin)) else ZERO
        (upwards,) = _product(quaternion_rotation(*turn)[2:], force)
        if math.isfinite(upwards):
            upwards = min(max(upwards, -GRAVITY), GRAVITY)
            mean = upwards if mount.upwards is None else mount.upwards
            mount.upwards = mean + _SMOOTHING * (upwards - mean)
            if mount.upwards < -GRAVITY / 2:
                raise InputError(
                    "imu/data has gravity the wrong way up; the name of its frame should end in _ned "
                    "if its world is north, east, down, and only then"
                )
        return Imu(np.array(turn), np.array(spin), np.array(force))

    def velocity_at_root(self, message: Any) -> Array:
        """A log at r from the root measures v + w x r, in its own axes. This returns v, in the root's.

        Zeros stay zeros and a repeat stays a repeat, since the odometry knows a failed log by those.
        """
        axes, place = self._log_mount(message)
        if (measured := logged_velocity(message)) != self._logged[0]:
            turning = np.cross(self._spin, place) if any(measured) else ZERO
            self._logged = measured, axes @ measured - turning
        return self._logged[1]

    def log_at_root(self, message: Any) -> tuple[Array, float]:
        """Returns a log's velocity, or NaN if that is not valid, and the deviation that it states, or NaN.

        The deviation is the longer half-axis of the error's ellipse in the root's x and y.
        """
        is_valid, deviation = self._lock.holds(message), math.nan
        if (covariance := stated_covariance(message)) is not None:
            level = self._log_mount(message)[0][:2]
            if np.isfinite(covariance).all() and covariance.diagonal()[:2].min() >= 0:
                (xx, xy), (_, yy) = (level @ covariance.clip(-1e9, 1e9) @ level.T).tolist()
                deviation = math.sqrt(max((xx + yy) / 2 + math.hypot((xx - yy) / 2, xy), 0.0))
            is_valid &= deviation <= _MOST_DEVIATION
        return (self.velocity_at_root(message), deviation) if is_valid else (np.full(3, math.nan), math.nan)

    def _log_mount(self, message: Any) -> tuple[Array, Array]:
        link = self._link("velocity", frame := message.header.frame_id)
        return _LOOKING_DOWN if is_dvl(message) and not frame else self._links[link], self._places[link]

    def _find(self, frame: str) -> _Mount:
        axes = self._links[self._link("imu/data", frame)]
        return _Mount(axes.tolist(), (_BASIS * Rotation.from_matrix(axes).inv()).as_quat().T.tolist())

    def _link(self, topic: str, frame: str) -> str:
        """A message that names no frame is the root's own."""
        link = frame.lstrip("/").removeprefix(self._prefix) or self._root
        if link not in self._links:
            raise InputError(
                f"{topic} is in the frame '{frame}', which is no link fixed to {self._root}; "
                "add it to the URDF, turned as the sensor is mounted"
            )
        return link
