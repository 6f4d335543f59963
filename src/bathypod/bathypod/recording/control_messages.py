"""The content of what the controllers, the monitor and the estimator publish. `kinds` is as in `messages`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from bathypod.recording.messages import Kinds, Message, Outbox, frame, xyz
from bathypod.settings.bellows import BASE_FRAME, TIP_FRAME, BellowsSettings

if TYPE_CHECKING:
    from bathypod.control.bellows_estimator import Tip
    from bathypod.control.monitor import ChainStatus
    from bathypod.control.muscles.controller import Allocation

_ALLOCATION_PERIOD = 0.1


class AllocationMessages:
    """Ten a second, and one at once when the guard gives up something else."""

    def __init__(self, kinds: Kinds) -> None:
        self._kinds = kinds
        self._gave_up: list[list[str]] = []
        self._time = -math.inf

    def due(self, stamp: Message, time: float, allocation: "Allocation") -> Message | None:
        gave_up = [chain.gave_up for chain in allocation.chains]
        if gave_up == self._gave_up and 0 <= time - self._time < _ALLOCATION_PERIOD - 1e-6:
            return None
        self._gave_up, self._time = gave_up, time
        chains = [
            self._kinds.ChainAllocation(
                name=chain.name, floor=chain.floor, gave_up=lost, **asdict(chain.outcome)
            )
            for chain, lost in zip(allocation.chains, gave_up, strict=True)
        ]
        return self._kinds.Allocation(header=self._kinds.Header(stamp=stamp), chains=chains)


def stability_message(kinds: Kinds, stamp: Message, statuses: Sequence["ChainStatus"]) -> Message:
    return kinds.Stability(header=kinds.Header(stamp=stamp), chains=[_chain(kinds, s) for s in statuses])


def _chain(kinds: Kinds, status: "ChainStatus") -> Message:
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
    return kinds.ChainStability(
        name=status.chain.name,
        joints=list(status.chain.joint_names),
        verdict=str(status.verdict),
        near_buckling=status.near_buckling,
        angles_measured=status.measured,
        **numbers,
    )


def tip_messages(kinds: Kinds, prefix: str, stamp: Message, tip: "Tip", with_frame: bool = True) -> Outbox:
    header = kinds.Header(stamp=stamp, frame_id=prefix + BASE_FRAME)
    orientation = kinds.Quaternion(**xyz(Rotation.from_matrix(tip.rotation).as_quat(canonical=True)))
    pose = kinds.Pose(position=kinds.Point(**xyz(tip.position)), orientation=orientation)
    uncertain = kinds.PoseWithCovariance(pose=pose, covariance=tip.covariance.ravel())
    out = [("bellows/tip", kinds.PoseWithCovarianceStamped(header=header, pose=uncertain))]
    if with_frame:
        placed = frame(kinds, header, prefix + TIP_FRAME, tip.position, orientation)
        out.append(("/tf", kinds.TFMessage(transforms=[placed])))
    if contact := tip.contact:
        force = kinds.Vector3(**xyz(contact.force))
        wrench = kinds.Wrench(force=force, torque=kinds.Vector3(**xyz(np.cross(tip.position, contact.force))))
        out.append(("bellows/tip_force", kinds.WrenchStamped(header=header, wrench=wrench)))
        certainty = {
            "covariance": contact.covariance.ravel(),
            "sideways_deviation": contact.sideways_deviation,
        }
        out.append(("bellows/contact", kinds.ContactForce(header=header, force=force, **certainty)))
    return out


def mount_frame(kinds: Kinds, prefix: str, link: str, settings: BellowsSettings) -> Message:
    """The bellows' base on its link."""
    orientation = kinds.Quaternion(**xyz(Rotation.from_euler("xyz", settings.mount.rpy).as_quat()))
    header = kinds.Header(frame_id=prefix + link)
    return frame(kinds, header, prefix + BASE_FRAME, np.array(settings.mount.xyz), orientation)
