"""Finds muscles whose straight path runs through the robot's own links. The model lets them, and no real one can."""

from itertools import pairwise

import numpy as np

from bathypod.base.records import Array
from bathypod.robot.kinematics import body_frames
from bathypod.robot.musculature import Musculature
from bathypod.robot.routing import path_points
from bathypod.robot.skeleton import Skeleton

_SAMPLES = 200
"""The number of points that are tried between two anchors or eyelets."""


def obstructions(skeleton: Skeleton, muscles: Musculature, angles: Array) -> list[str]:
    """Returns a sentence for each muscle whose centre line enters a link and leaves it again.

    A shape that holds an anchor or an eyelet is taken to be hollow there, as a drawn hull around a frame is.
    """
    frames, cut = body_frames(skeleton.bodies, np.array(angles)), dict[str, dict[str, None]]()
    spans = [
        (name, np.linspace(start, end, _SAMPLES))
        for name, record in zip(muscles.names, muscles.records, strict=True)
        for start, end in pairwise(path_points(record, muscles.routes, frames))
    ]
    points = np.reshape([line for _, line in spans], (-1, 3))
    for shape in skeleton.shapes if spans else ():
        frame = frames[skeleton.links[shape.link].body]
        placed = skeleton.in_body(shape).moved(frame["rotation"], frame["position"])
        inside = placed.contains((points - placed.position) @ placed.rotation).reshape(-1, _SAMPLES)
        is_cut = inside.any(axis=1) & ~inside[:, :2].any(axis=1) & ~inside[:, -2:].any(axis=1)
        for span in np.flatnonzero(is_cut):
            cut.setdefault(spans[span][0], {})[f"'{shape.link}'"] = None
    return [
        f"Muscle '{muscle}' cuts through {' and '.join(links)}; move its anchors, or add an eyelet."
        for muscle, links in cut.items()
    ]
