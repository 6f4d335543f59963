"""Finds room for a design's parts on a robot's back, and the foam and ballast with which it then stands level."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bathypod.base.records import Array
from bathypod.design.equipment import YOURS, Item, as_given, depth_class
from bathypod.design.sizes import swollen_diameter
from bathypod.design.surfaces import added_links
from bathypod.importing.balance import balance
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.robot.musculature import muscle_entries
from bathypod.robot.routing import path_points
from bathypod.robot.weights import air_mass
from bathypod.settings.world import Ballast

Entries = dict[str, dict[str, Any]]
"""Entries of `parts`, by name, in SI units."""

_GAP = 0.02
"""Parts stand this share of the trunk's length clear of what moves."""
_TANK_SHAPE, _HOUSING_SHAPE = 3.7, 5.0
"""A diving cylinder is about so many diameters long, and a housing at most so many."""
_BOARD_BORE = 0.06
"""A housing is at least this wide inside, for an Arduino of 53.3 mm."""
_OFF_CENTRE = 0.02
"""The wet weight may bear this share of the feet's half spread from their middle."""
_RIGHTING = 0.01
"""The centre of buoyancy lies at least this share of the robot's height over its centre of mass."""
_SLIDE, _THINNEST = 0.15, 0.1
"""Foam may slide each way by the first share of the trunk's size, and is at least the second share of it thick."""
_LEAD = Ballast.model_fields["density"].default


class Deck(NamedTuple):
    """The room on a robot's back, in the root link's frame."""

    middle: Array
    """The x and y of the middle of the feet."""
    trunk: Array
    """The least and the greatest corner of the trunk's largest shape."""
    taken: Array
    """(boxes, 2, 3): the same for each link and each span of a muscle, in the poses that they reach."""

    @property
    def size(self) -> Array:
        return self.trunk[1] - self.trunk[0]

    def floor(self, length: float, width: float) -> float:
        """Return the lowest height at which a load of this length and width, over the middle, is clear."""
        gap = _GAP * self.size[0]
        half = np.array([length, width]) / 2 + gap
        low, high = self.taken.transpose(1, 0, 2)
        is_under = ((low[:, :2] < self.middle + half) & (high[:, :2] > self.middle - half)).all(axis=1)
        return float(high[is_under, 2].max(initial=self.trunk[1, 2])) + gap


def find_deck(robot: Robot) -> Deck:
    """Survey a robot as it stands, as it lies, and with each joint on each of the stops that its file gives."""
    settings, skeleton, boxes = robot.settings, robot.skeleton, []
    names, poses = np.array(robot.joint_names), [robot.stand, robot.lie]
    poses += [
        np.where(names == name, end, robot.stand) for name, ends in settings.stops.items() for end in ends
    ]
    widths = [swollen_diameter(settings.muscle_types[muscle.type]) for _, muscle in muscle_entries(settings)]
    for pose in poses:
        frames = body_frames(skeleton.bodies, pose)
        boxes += [shape.bounds for shape in skeleton.placed_shapes(pose)]
        for muscle, crossed, width in zip(robot.muscles.records, robot.muscles.crossed, widths, strict=True):
            if pose is robot.stand or (pose != robot.stand)[crossed].any():
                points = path_points(muscle, robot.muscles.routes, frames)
                spans = np.sort(np.stack([points[:-1], points[1:]], axis=1), axis=1)
                boxes += list(spans + np.array([[-width], [width]]) / 2)
    return Deck(*_trunk(robot), np.array(boxes))


def _trunk(robot: Robot) -> tuple[Array, Array]:
    """Return the middle of the feet, and the bounds of the trunk. One with no shape is half as large as the stance."""
    skeleton, feet = robot.skeleton, balance(robot).soles[:, :2]
    added = added_links(robot)
    own = [each for each in skeleton.shapes if skeleton.links[each.link].body == 0 and each.link not in added]
    if not own:
        return feet.mean(axis=0), np.c_[np.array([feet.min(axis=0), feet.max(axis=0)]) / 2, [-0.01, 0.01]]
    return feet.mean(axis=0), skeleton.in_body(max(own, key=lambda shape: shape.volume)).bounds


def payload_place(robot: Robot) -> tuple[str, list[float]]:
    """Return the root link, and the point on top of its trunk that lies over the middle of the feet."""
    middle, trunk = _trunk(robot)
    return robot.skeleton.root_link, [*middle.tolist(), float(trunk[1, 2])]


def stow(robot: Robot, deck: Deck, items: Sequence[Item]) -> Entries:
    """Return parts for the items that the muscles do not place.

    The tank lies over the middle of the feet, so that its air tips the robot neither way. What must stay dry goes
    into the trunk while that has room, and else into housings on either side of the tank, or under it.
    """
    settings, kind, root = robot.settings, depth_class(robot.settings), robot.skeleton.root_link
    room, housed = settings.design.budget.room if settings.water.density else math.inf, []
    for item in (item for item in items if item.is_dry):
        if item.volume > room:
            housed.append(item)
        else:
            room -= item.volume
    tank = _cylinder(sum(item.volume for item in items if item.group == "tank"), _TANK_SHAPE)
    sides = {"left_housing": 1, "right_housing": -1} if tank[0] else {"housing": 0}
    has_boards = any(item.group == "electronics" and item.volume for item in housed)
    thinnest = _BOARD_BORE / math.sqrt(kind.filling) if has_boards else 0.0
    outside = max(sum(item.volume for item in housed) / kind.filling, len(sides) * math.pi / 2 * thinnest**3)
    (housings,) = as_given(settings, [Item("housings", kind.housing * outside, outside, kind.housing_source)])
    each, longest = housings.volume / len(sides), max(0.9 * deck.size[0], tank[1])
    side = _cylinder(each, _HOUSING_SHAPE, min(longest, 4 / math.pi * each / max(thinnest, 1e-9) ** 2))
    apart, side_height, tank_height = _arranged(deck, tank, side)

    def entry(item: Item, z: float, y: float = 0.0, **more: Any) -> dict[str, Any]:
        at = [deck.middle[0], deck.middle[1] + y, z]
        return {"link": root, "mass": item.mass, "at": at, **more, "group": item.group, "source": item.source}

    parts, inside = Entries(), deck.trunk[:, 2].mean()
    for name, sign in sides.items() if side[0] else ():
        parts[name] = entry(
            housings, side_height, sign * apart, cylinder=side, mass=housings.mass / len(sides)
        )
    for item in items:
        if item.group == "tank":
            shape = {"z": tank_height, "cylinder": tank} if tank[0] else {"z": inside}
            parts["tank"] = entry(item, **shape, holds_air=True)
        elif item.is_dry:
            parts[item.group] = entry(item, side_height if item in housed else inside)
        else:
            parts[item.group] = entry(item, tank_height, volume=item.volume)
    return parts


def _arranged(deck: Deck, tank: list[float], side: list[float]) -> tuple[float, float, float]:
    """Return the y of a housing, and the heights of the housings and of the tank.

    They lie in a row, or with the tank in the groove between the housings if that is lower on the whole.
    """
    big, small, length = tank[0] / 2, side[0] / 2, max(tank[1], side[1])
    floor = deck.floor(length, 2 * big + 4 * small if big else 2 * small)
    row = big + small, floor + small, floor + big
    floor = deck.floor(length, max(4 * small, 2 * big))
    pile = small, floor + small, floor + small + math.sqrt(big**2 + 2 * big * small)
    return min(row, pile, key=lambda each: 2 * small**2 * each[1] + big**2 * each[2]) if big else row


def _cylinder(volume: float, slenderness: float, longest: float = math.inf) -> list[float]:
    """Return the diameter and the length of a cylinder, in whole millimetres. It is at least two diameters long."""
    if volume < 1e-7:
        return [0.0, 0.0]
    stubby, slender = (math.cbrt(4 / math.pi * volume * each**2) for each in (2.0, slenderness))
    diameter = round(math.sqrt(4 / math.pi * volume / min(slender, max(longest, stubby))), 3)
    return [diameter, round(4 / math.pi * volume / diameter**2, 3)]


def find_trim(robot: Robot, deck: Deck, wet_weight: float) -> Entries:
    """Return the least `foam` and `ballast` that give this wet weight, with the tank empty, over the feet's middle.

    The foam is a slab on top of everything, and the lead lies low in the trunk. They slide in opposite ways to centre
    the weight. More of both is taken until that succeeds, and until the buoyancy acts above the centre of mass.
    """
    settings, now, gravity = robot.settings, balance(robot), robot.settings.gravity
    density = settings.design.budget.foam_density or depth_class(settings).foam
    if density >= settings.water.density:
        raise settings.error("design.budget.foam_density", f"{density:g} kg/m^3 does not float in this water")
    lack = (wet_weight - now.wet_weight) / gravity + air_mass(settings)
    allowed = _OFF_CENTRE * np.ptp(now.soles[:, :2], axis=0) / 2 * wet_weight / gravity
    (slab, floor), centre, slide = _slab(robot, deck), deck.trunk.mean(axis=0), _SLIDE * deck.size[:2]
    for extra in now.mass * np.r_[0, np.geomspace(0.002, 0.3, 60)]:
        lift, lead = max(-lack, 0.0) + extra, max(lack, 0.0) + extra
        volume, radius = (
            lift / (settings.water.density - density),
            math.cbrt(3 * lead / (4 * math.pi * _LEAD)),
        )
        reach = np.maximum(deck.size / 2 - max(radius, deck.size.min() / 4), 0.0)
        moment, most = (
            now.moment / gravity + lead * (centre[:2] - deck.middle),
            lead * reach[:2] + lift * slide,
        )
        shift = np.clip(-moment / np.maximum(most, 1e-12), -1, 1)
        thickness = max(volume / slab.prod(), _THINNEST * deck.size[2])
        low, high = (
            centre + reach * np.r_[shift, -1],
            np.r_[deck.middle - slide * shift, floor + thickness / 2],
        )
        buoyancy = np.average([now.centre_of_buoyancy[2], high[2]], weights=[now.volume, volume + 1e-12])
        weight = np.average(
            [now.centre_of_mass[2], low[2], high[2]], weights=[now.mass, lead, density * volume]
        )
        rights_itself = buoyancy - weight >= _RIGHTING * (centre[2] - now.soles[:, 2].mean())
        if rights_itself and (abs(moment + shift * most) <= allowed).all():
            break
    box = [*(slab * math.sqrt(volume / slab.prod() / thickness)), thickness]
    source = YOURS if settings.design.budget.foam_density else depth_class(settings).foam_source
    foam = {
        "link": robot.skeleton.root_link,
        "mass": density * volume,
        "at": high,
        "box": box,
        "source": source,
    }
    return ({"foam": foam} if min(box) > 1e-3 else {}) | (
        {"ballast": {"mass": lead, "at": low}} if lead else {}
    )


def _slab(robot: Robot, deck: Deck) -> tuple[Array, float]:
    """Return the length and the width of the foam, which covers the parts on the deck, and the height of its base."""
    skeleton = robot.skeleton
    boxes = np.array(
        [skeleton.in_body(each).bounds for each in skeleton.shapes if not skeleton.links[each.link].body]
        + [deck.trunk]
    )
    stowed = boxes[boxes[:, 0, 2] > deck.trunk[1, 2]]
    width = 2 * abs(stowed[..., 1] - deck.middle[1]).max(initial=deck.size[1] / 2)
    slab = np.array([(1 - 2 * _SLIDE) * deck.size[0], width])
    return slab, max(deck.floor(*(slab + 2 * _SLIDE * deck.size[:2])), boxes[:, 1, 2].max())
