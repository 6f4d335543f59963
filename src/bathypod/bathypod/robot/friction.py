"""The dry friction that grows with a load: in a joint's pin, and where a tendon slides through an eyelet.

A pin of radius r holds the torque mu r |R|, under the load R across its axis. An eyelet that bends a tendon by theta
holds tensions on its two sides that differ by a factor of up to exp(mu theta), which is the capstan equation.
"""

import math

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Records
from bathypod.base.vectors import AnyVector, Vector, add_scaled, cross, dot, norm, store
from bathypod.robot.chains import Chain
from bathypod.robot.kinematics import Body, Frame
from bathypod.robot.musculature import Musculature
from bathypod.robot.names import find_joint
from bathypod.robot.routing import Course, Crossing, Segment
from bathypod.robot.skeleton import Skeleton
from bathypod.settings.model import Settings


def pin_arms(settings: Settings, skeleton: Skeleton) -> Array:
    """Returns mu r for each joint: the friction torque for each newton on its pin. A joint that slides has no pin."""
    arms, slides = np.zeros(len(skeleton.joints)), skeleton.bodies["prismatic"][1:]
    if pins := settings.pins:
        arms[~slides] = pins.friction * pins.diameter / 2
        for name, pin in pins.joints.items():
            if slides[joint := find_joint(settings, skeleton, f"pins.joints.{name}", name)]:
                raise settings.error(f"pins.joints.{name}", "this joint slides, and has no pin")
            arms[joint] = pin.friction * pin.diameter / 2
    return arms


def rubs(pins: Array, muscles: Musculature, chain: Chain) -> bool:
    """Says whether any pin or eyelet of a chain has friction."""
    eyelets = muscles.routes.segments["friction"]
    paths = (eyelets[each["first_segment"] : each["end_segment"]] for each in muscles.records[chain.muscles])
    return bool(pins[chain.joints].any()) or any(map(np.any, paths))


@inlined
def pin_friction(arm: float, frame: Frame, load: AnyVector) -> float:
    """Returns the torque that the pin of a body's joint holds under a load."""
    return arm * norm(cross(frame["spin"], load))


@kernel
def load_pins(bodies: Records[Body], body: int, force: Vector, loads: Array) -> None:
    """Adds a force on a body to the `loads` of the joints that carry it."""
    while body > 0:
        store(loads[body - 1], add_scaled(loads[body - 1], 1.0, force))
        body = bodies[body]["parent"]


@inlined
def pull_pins(
    segment: Segment, crossings: Records[Crossing], course: Course, tension: float, loads: Array
) -> None:
    """Adds a segment's pull to the `loads` of the joints that it crosses."""
    for i in range(segment["first_crossing"], segment["end_crossing"]):
        direction = course.leaving if i < segment["pulley_crossing"] else course.arriving
        load = loads[crossings[i]["joint"]]
        store(load, add_scaled(load, -crossings[i]["sign"] * tension, direction))


@inlined
def capstan_ratio(friction: float, arriving: Vector, leaving: Vector) -> float:
    """Returns the greatest ratio of tensions that an eyelet holds, between these two directions of its tendon."""
    return math.exp(friction * math.atan2(norm(cross(arriving, leaving)), dot(arriving, leaving)))
