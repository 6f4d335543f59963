"""Turns a bag's IMU messages into the root link's, by the bag's own static frames."""

from xml.etree import ElementTree

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.vectors import quaternion_rotation
from bathypod.messages.imu import ImuMounts
from bathypod.messages.topics import harmless
from bathypod.messages.writing import Message
from bathypod.recording.bag import Bag


class RootImu:
    def __init__(self, bag: Bag, namespace: str, problems: list[str]) -> None:
        """A frame that cannot be placed is added to `problems`."""
        prefix = f"{harmless(namespace)}/".lstrip("/")
        self._root, self._problems = _root_link(bag.text(namespace, "robot_description")), problems
        fixed, parents = {self._root: np.eye(3)}, [self._root]
        for parent in parents:
            for child, frame in bag.static_frames.items():
                link, turn = child.removeprefix(prefix), frame.transform.rotation
                rotation = np.array(quaternion_rotation(turn.x, turn.y, turn.z, turn.w))
                is_rotation = abs(np.linalg.det(rotation) - 1) < 0.01
                if frame.header.frame_id.removeprefix(prefix) == parent and link not in fixed and is_rotation:
                    fixed[link] = fixed[parent] @ rotation
                    parents.append(link)
        self._mounts = ImuMounts(self._root, fixed, prefix)

    def turn(self, message: Message) -> None:
        """Its orientation, in place."""
        try:
            imu = None if message.header.frame_id == self._root else self._mounts.at_root(message)
        except InputError as error:
            if (problem := f"The tilt is the sensor's, not the robot's: {error}.") not in self._problems:
                self._problems.append(problem)
            return
        if imu:
            turn = message.orientation
            turn.x, turn.y, turn.z, turn.w = imu.orientation.tolist()


def _root_link(urdf: str | None) -> str:
    """REP 105's, if the bag does not describe its robot."""
    try:
        tree = ElementTree.fromstring(urdf or "<robot/>")
    except ElementTree.ParseError:
        return "base_link"
    children = {child.get("link") for child in tree.findall("joint/child")}
    links = (link.get("name", "") for link in tree.findall("link"))
    return next((link for link in links if link not in children), "base_link")
