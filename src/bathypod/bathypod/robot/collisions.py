"""A URDF's collision geometry, as shapes."""

from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin

from bathypod.errors import InputError
from bathypod.robot.urdf_text import numbers
from bathypod.water.shapes import BOX, CYLINDER, SPHERE, Shape


def collision_shapes(robot: Element) -> tuple[Shape, ...]:
    shapes = []
    for link in robot.findall("link"):
        name = str(link.get("name"))
        try:
            shapes += [_shape(name, collision) for collision in link.findall("collision")]
        except InputError as error:
            raise InputError(f"link '{name}': {error}") from None
    return tuple(shapes)


def _shape(link: str, collision: Element) -> Shape:
    geometry = collision.find("geometry/*")
    tag = None if geometry is None else geometry.tag
    if tag == "box":
        kind, half = BOX, numbers(geometry, "size", 3) / 2
    elif tag == "cylinder":
        kind, half = CYLINDER, np.r_[numbers(geometry, "radius").repeat(2), numbers(geometry, "length") / 2]
    elif tag == "sphere":
        kind, half = SPHERE, numbers(geometry, "radius").repeat(3)
    else:
        raise InputError(f"a collision must be a box, a cylinder or a sphere, not '{tag}'")
    if half.min() <= 0:
        raise InputError(f"its {tag} needs a size above zero")
    origin = collision.find("origin")
    rotation = pin.rpy.rpyToMatrix(numbers(origin, "rpy", 3, "0 0 0"))
    return Shape(link, kind, half, rotation, numbers(origin, "xyz", 3, "0 0 0"))
