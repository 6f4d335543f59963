"""The longest step at which a robot's muscles and springs, which are integrated explicitly, stay stable."""

import math

import numpy as np

from bathypod.errors import InputError
from bathypod.robot.description import Robot
from bathypod.sim.dynamics import apply_inertia, gather, propagate_motion
from bathypod.sim.muscles import stiffest
from bathypod.sim.scene import build_scene
from bathypod.sim.step import place

_POSTURES = 6
_SHORTEST = 1e-7
_PHASE = 0.8
"""The radians of the fastest vibration in one step. The scheme diverges at 2."""


def longest_step(robot: Robot) -> float:
    """The file's `sim.dt`, or less if the fastest vibration, standing or in a few bent postures, needs it."""
    if not robot.muscles.names and not robot.springs["stiffness"].any():
        return robot.settings.sim.dt
    scene, count, fastest = build_scene(robot), len(robot.joint_names), 0.0
    bends = np.random.default_rng(0).uniform(-1, 1, (_POSTURES, count))
    for bend in (np.zeros(count), *bends):
        scene.angles[:] = np.clip(robot.stand + bend, scene.joints["lower"], scene.joints["upper"])
        place(scene.root[0], scene.bodies, scene.angles, scene.frames)
        propagate_motion(scene.root[0], scene.bodies, scene.frames, scene.freedoms, scene.motions)
        apply_inertia(scene.frames, scene.motions)
        gather(scene.bodies, scene.motions, scene.freedoms, scene.mass)
        stiffness = np.zeros_like(scene.mass)
        stiffness[-count:, -count:] = stiffest(scene.rigging, scene.bodies, scene.frames, scene.angles)
        try:
            whiten = np.linalg.inv(np.linalg.cholesky(scene.mass))
        except np.linalg.LinAlgError:  # A joint moves no mass, and the first step says which.
            return robot.settings.sim.dt
        fastest = max(fastest, np.linalg.eigvalsh(whiten @ stiffness @ whiten.T)[-1])
    step = min(robot.settings.sim.dt, _PHASE / math.sqrt(fastest or 1.0))
    if step < _SHORTEST:
        raise InputError(
            f"{robot.settings.source}: the links are too light for their muscles and springs, "
            f"which would need a step of {step:.1g} s; check the links' masses"
        )
    return step
