"""What muscles add to the bodies that they end on: mass, buoyancy, drag and added mass. Each end takes half."""

import math
from dataclasses import replace

import numpy as np

from bathypod.base.records import Array, Indices, Records, zeros
from bathypod.robot.kinematics import body_frames
from bathypod.robot.musculature import Musculature
from bathypod.robot.routing import path_points
from bathypod.robot.skeleton import Skeleton
from bathypod.settings.world import WaterSettings
from bathypod.water.hull import Hull
from bathypod.water.shapes import SPHERE

_DRAG = 1.0
"""Of a cylinder that is ten to forty diameters long, across it."""


def muscle_ends(muscles: Musculature) -> tuple[Indices, Array]:
    """Each one's two bodies, (muscles, 2), and its ends in their frames, (muscles, 2, 3)."""
    first, last = (
        muscles.routes.segments[at]
        for at in (muscles.records["first_segment"], muscles.records["end_segment"] - 1)
    )
    return np.c_[first["start_body"], last["end_body"]], np.stack([first["start"], last["end"]], axis=1)


def with_muscle_mass(skeleton: Skeleton, muscles: Musculature) -> Skeleton:
    bodies, (ends, points) = skeleton.bodies.copy(), muscle_ends(muscles)
    for index in np.unique(ends[muscles.masses > 0]):
        body, own = bodies[index], ends == index
        masses = np.r_[body["mass"], np.broadcast_to(muscles.masses[:, None] / 2, ends.shape)[own]]
        centres = np.vstack([body["centre"], points[own]])
        body["mass"], body["centre"] = masses.sum(), masses @ centres / masses.sum()
        spread = (centres - body["centre"]).T * masses @ (centres - body["centre"])
        body["inertia"] += spread.trace() * np.eye(3) - spread
    bodies.flags.writeable = False
    return replace(skeleton, bodies=bodies)


def muscle_hulls(
    skeleton: Skeleton, muscles: Musculature, posture: Array, water: WaterSettings
) -> Records[Hull]:
    """One ball for each body that muscles end on, in the bodies' order. It touches nothing.

    Drag and added mass are those of cylinders that lie as the muscles do at `posture`, which nothing shelters.
    """
    frames, (ends, points) = body_frames(skeleton.bodies, posture), muscle_ends(muscles)
    paths = [path_points(muscle, muscles.routes, frames) for muscle in muscles.records]
    lengths = np.array([np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in paths])
    directions = np.array([[path[1] - path[0], path[-1] - path[-2]] for path in paths])
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    volumes, hulls = muscles.volumes + muscles.solid_volumes, zeros(Hull, len(np.unique(ends)))
    areas = np.sqrt(4 / math.pi * volumes * lengths)
    for hull, body in zip(hulls, np.unique(ends), strict=True):
        own, _ = at = np.nonzero(ends == body)
        across = np.sqrt(np.maximum(1 - (directions[at] @ frames[body]["rotation"]) ** 2, 0.0))
        hull["body"], hull["kind"], hull["rotation"], hull["soft"] = body, SPHERE, np.eye(3), True
        hull["volume"] = hull["displacement"] = volumes[own].sum() / 2
        hull["half"][:] = hull["core_half"][:] = hull["reach"] = math.cbrt(hull["volume"] * 3 / (4 * math.pi))
        hull["position"] = volumes[own] @ points[at] / volumes[own].sum()
        hull["drag"] = water.drag_scale * water.density / 2 * _DRAG * (areas[own] / 2) @ across**3
        hull["added_mass"] = water.added_mass_scale * water.density * (volumes[own] / 2) @ across**2
    return hulls
