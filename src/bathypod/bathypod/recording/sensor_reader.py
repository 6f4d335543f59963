"""Reads a bag's sensors as they are declared. Its own static frames say how the IMU and the log are mounted."""

from xml.etree import ElementTree

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.vectors import quaternion_rotation
from bathypod.messages.imu import ImuMounts
from bathypod.messages.reading import array_of, reading_in, readings
from bathypod.messages.topics import SENSORS_ON
from bathypod.messages.writing import Message
from bathypod.recording.bag import Bag
from bathypod.recording.columns import Cells


class SensorReader:
    def __init__(self, bag: Bag, prefix: str, urdf: ElementTree.Element, problems: list[Problem]) -> None:
        """A frame that cannot be placed is added to `problems`. With no URDF, the root link is REP 105's."""
        children = {child.get("link") for child in urdf.findall("joint/child")}
        links = (link.get("name", "") for link in urdf.findall("link"))
        root = next((link for link in links if link not in children), "base_link")
        rotations, places, parents = {root: np.eye(3)}, {root: np.zeros(3)}, [root]
        for parent in parents:
            for child, frame in bag.static_frames.items():
                link, turn = child.removeprefix(prefix), frame.transform.rotation
                if frame.header.frame_id.removeprefix(prefix) == parent and link not in rotations:
                    rotation = np.array(quaternion_rotation(turn.x, turn.y, turn.z, turn.w))
                    if abs(np.linalg.det(rotation) - 1) < 0.01:
                        places[link] = places[parent] + rotations[parent] @ array_of(
                            frame.transform.translation
                        )
                        rotations[link] = rotations[parent] @ rotation
                        parents.append(link)
        self._mounts, self._problems = ImuMounts(root, rotations, prefix, places), problems

    def cells_of(self, topic: str, message: Message) -> list[Cells]:
        """Return the readings in a message on a sensor's topic, at the root link if they can be placed there."""
        try:
            found = readings(self._mounts, topic, message)
        except InputError as error:
            found = [(sensor, *reading_in(message, sensor)) for sensor in SENSORS_ON[topic]]
            what = "tilt" if topic == "imu/data" else topic
            problem = Problem("unplaced_sensor", f"The {what} is the sensor's, not the robot's: {error}.")
            self._problems += [] if problem in self._problems else [problem]
        return [(sensor.column, names, values) for sensor, names, values in found]
