"""What the parts that feed a robot's muscles weigh, and the room that they take. Each figure names its source."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from bathypod.base.records import Array
from bathypod.design.brackets import STEEL
from bathypod.design.mounts import find_holes
from bathypod.design.parts import ValvePart, muscle_parts, valve_parts
from bathypod.design.plates import plate_bulk
from bathypod.robot.description import Robot
from bathypod.robot.musculature import ALUMINIUM
from bathypod.settings.model import Settings
from bathypod.settings.parts import Equipment, Weighed

CHANNELS_A_BOARD = 8
"""A board keeps the loops of so many pairs of solenoids on time, and has as many inputs left for encoders."""
YOURS = "Your own figures."
_LITRES_A_MINUTE = 1 / 60_000
_VALVES = {
    ("air", "solenoid"): (0.003, 6e-4, 1.0),
    ("air", "regulator"): (0.0, 0.021, 0.4),
    ("water", "solenoid"): (0.05, 0.01, 1.0),
    ("water", "regulator"): (0.1, 0.02, 1.0),
}
"""One valve weighs a + b Q^c kilograms, for a nominal flow or a Kv of Q L/min."""
_SOLENOID_FLOWS = {"air": (14, 30, 50, 100, 200, 400), "water": (0.6, 1.6, 2.5, 4, 6.3, 10, 16, 25, 40, 63)}
"""Common nominal flows and Kv, in L/min. For air, Festo's MH1 has 14, and its MH2 has 100."""
_USUAL_FLOWS, _USUAL_PAIR = {"regulator": 4.0, "solenoid": 1.0, "water": 0.1}, 0.008
"""For each newton of wet weight, a design has valves of about so many L/min, and pairs of so many kg."""
_RELIEFS, _BOARD, _DRIVER = {"air": 0.008, "water": 0.02}, 0.04, 0.005
"""The mass of a channel's relief valve, of a board, and of one channel's drivers and sensor."""
_THROTTLES = {"air": 0.005, "water": 0.02}
"""The mass of the needle valve that each solenoid has."""
_STORE = 2000.0
"""The mass of an accumulator or a damper, for each cubic metre that it holds."""
_EYE, _HEAD = 3.0, 1.5
"""The volume of an eye with its nuts, and of a screw's head with its washer, in cubes of their thread's diameter."""
_PACKED, _METAL, _HOSE = 1000.0, 5000.0, 1200.0
"""The densities of dry parts with their fittings and wires, of plumbing, and of polyurethane."""
_CYLINDER_RATING, _CYLINDER_NECK, _CYLINDER_WALL = 207e5, 0.12, 1270.0
"""An aluminium cylinder for 207 bar weighs 0.12 kg, and 1.27 kg more for each litre that it holds."""
_HOSES = {1.5: 3, 2.5: 4, 4: 6, 6: 8, 8: 12, 10: 14}
"""The outer diameter of a hose for each bore, in mm."""


class DepthClass(NamedTuple):
    """What housings and foam weigh, down to a depth."""

    depth: float
    housing: float
    """The mass of a housing for each cubic metre that it displaces."""
    filling: float
    """The share of that volume that lies inside it."""
    foam: float
    housing_source: str
    foam_source: str


_DEEP = "Assumed: an aluminium tube.", "Assumed: syntactic foam."
_DEPTH_CLASSES = (
    DepthClass(
        100.0,
        606.0,
        0.73,
        288.0,
        "In proportion to Blue Robotics' 2 inch acrylic enclosure: 500 g for 825 mL, rated to 100 m.",
        "Assumed: polyurethane of 288 kg/m^3, such as the R-3318 that Blue Robotics rates to 244 m.",
    ),
    DepthClass(1000.0, 900.0, 0.7, 450.0, *_DEEP),
    DepthClass(math.inf, 1500.0, 0.5, 700.0, *_DEEP),
)


@dataclass(frozen=True)
class Item:
    """Some parts of one line of the budget, with their mass and the room that they take."""

    group: str
    mass: float
    volume: float
    source: str
    body: int = 0
    at: Array | None = None
    """Their place in the body's frame, if the muscles decide that."""
    is_dry: bool = False
    """Whether they must be kept from the water."""


def depth_class(settings: Settings) -> DepthClass:
    """Return the housings and the foam for the robot's depth."""
    return next(each for each in _DEPTH_CLASSES if settings.start_depth <= each.depth)


def hose_diameter(bore: float) -> float:
    """Return the outer diameter of a hose."""
    return 1e-3 * _HOSES.get(round(1e3 * bore, 2), 1.4e3 * bore)


def pump_flow(robot: Robot) -> float:
    """Return the flow of the pump at its working pressure. One with no curve half fills each channel in a second."""
    if curve := robot.settings.valves.pump.curve:
        return float(np.interp(min(robot.valves.fillable, 0.8 * curve[-1][0]), *np.transpose(curve)))
    return float(robot.valves.specs["volume"].sum()) / 2


def equipment(robot: Robot, wet_weight: float) -> list[Item]:
    """List what a robot's muscles need, but for the lines that its own `parts` have.

    For a robot that has no muscles yet, it guesses them from its weight in water.
    """
    settings = robot.settings
    if robot.muscles.names:
        valves = valve_parts(robot)
        items = [*_brackets(robot), *_hoses(robot, valves)]
    else:
        valves, items = _guess(robot, wet_weight)
    items += _valves(settings, valves)
    items += _water_supply(robot) if settings.valves.fluid == "water" else _air_supply(settings)
    own = {"tank" if part.holds_air else part.group or name for name, part in settings.parts.items()}
    return as_given(settings, [item for item in items if item.group not in own])


def as_given(settings: Settings, items: Sequence[Item]) -> list[Item]:
    """Return the items, with each line scaled to the totals that the user gives for it."""
    scaled = []
    for item in items:
        given = settings.design.budget.parts.get(cast("Equipment", item.group), Weighed())
        share = item.mass / (sum(other.mass for other in items if other.group == item.group) or 1.0)
        mass = item.mass if given.mass is None else share * given.mass
        volume = share * given.volume if given.volume is not None else item.volume if mass else 0.0
        source = item.source if given.mass is None else YOURS
        scaled.append(replace(item, mass=mass, volume=volume, source=source))
    return scaled


def _brackets(robot: Robot) -> Iterator[Item]:
    source = (
        "Steel plates, screws and studs, and aluminium pulleys, by their sizes. Nuts and eyes are assumed."
    )
    for hole in find_holes(robot, muscle_parts(robot)):
        link, stud = robot.skeleton.links[hole.link], hole.stud
        low, high = min([-hole.depth, *hole.heights]), max([0.0, *hole.heights])
        if hole.plate is not None:
            low, high = stud.length - hole.screw_length, stud.length + _HEAD * stud.diameter / (math.pi / 4)
        area = math.pi / 4 * stud.diameter**2
        outside = area * (high + max(-low - hole.depth, 0.0))
        parts = [(STEEL * area * (high - low), outside, hole.mouth + (high + low) / 2 * hole.outward)]
        if hole.plate is not None and hole.seats:
            volume, centre = plate_bulk(hole.plate)
            parts.append((STEEL * volume, volume, centre))
        for seat in hole.seats:
            disc = math.pi / 4 * (seat.anchor.pulley_diameter or 0.0) ** 2 * (seat.anchor.pulley_width or 0.0)
            eye = _EYE * hole.pin.diameter**3
            parts.append((ALUMINIUM * disc + STEEL * eye, disc + eye, seat.at))
        yield from (
            Item("brackets", mass, volume, source, link.body, link.in_body(at)) for mass, volume, at in parts
        )


def _hoses(robot: Robot, valves: Sequence[ValvePart]) -> Iterator[Item]:
    """Half of a hose is at its valve, and half at those ends of its muscles that are nearer the root."""
    bodies, ends = robot.muscles.ends
    for channel, valve in enumerate(valves):
        volume = math.pi / 4 * hose_diameter(valve.hose_bore) ** 2 * valve.hose_length
        inside = math.pi / 4 * valve.hose_bore**2 * valve.hose_length
        mass = _HOSE * (volume - inside) + robot.settings.filling_density * inside
        half = Item("hoses", mass / 2, volume / 2, "Polyurethane of 1200 kg/m^3, with what fills it.")
        fed = np.flatnonzero(robot.muscles.records["channel"] == channel)
        yield from [half] if len(fed) else [half, half]
        share = replace(half, mass=half.mass / max(len(fed), 1), volume=half.volume / max(len(fed), 1))
        for muscle, end in zip(fed, bodies[fed].argmin(axis=1), strict=True):
            yield replace(share, body=int(bodies[muscle, end]), at=ends[muscle, end])


def _guess(robot: Robot, wet_weight: float) -> tuple[list[ValvePart], list[Item]]:
    """Return two valves and a pair of muscles for each free joint, in their usual proportions to the wet weight."""
    given, limits = robot.settings.valves, robot.skeleton.joints
    bodies = (1 + np.flatnonzero(limits["upper"] > limits["lower"])).tolist()
    usual = _USUAL_FLOWS["water" if given.fluid == "water" else given.kind] * _LITRES_A_MINUTE * wet_weight
    valve = ValvePart("", given.kind, 0.0, given.nominal_flow or given.kv or usual, 0.0, 0.0)
    mass = _USUAL_PAIR * wet_weight
    pairs = [Item("brackets", mass, mass / 1500, "A guess.", body, np.zeros(3)) for body in bodies]
    return [valve] * (2 * len(bodies)), pairs


def bought_flow(fluid: str, valve: ValvePart) -> float:
    """Return the flow in L/min of the valve to buy. Solenoids, and all valves for water, are of the next size."""
    flow = max(valve.nominal_flow, valve.vent_kv or 0.0) / _LITRES_A_MINUTE
    sizes = _SOLENOID_FLOWS[fluid] if valve.kind == "solenoid" or fluid == "water" else ()
    return next((size for size in sizes if size >= 0.999 * flow), flow)


def _valves(settings: Settings, valves: Sequence[ValvePart]) -> Iterator[Item]:
    fluid, mass = settings.valves.fluid, 0.0
    for valve in valves:
        least, factor, power = _VALVES[fluid, valve.kind]
        one = least + factor * bought_flow(fluid, valve) ** power
        mass += 2 * (one + _THROTTLES[fluid]) if valve.kind == "solenoid" else one
        mass += _STORE * (valve.cushion or 0.0) * valve.rating
    yield Item("valves", mass, mass / _PACKED, "Assumed, from each valve's flow.", is_dry=True)
    mass = _RELIEFS[fluid] * len(valves)
    yield Item(
        "plumbing", mass, mass / _METAL, "Assumed: the relief, shut-off and check valves, and any regulator."
    )
    mass = _BOARD * math.ceil(len(valves) / CHANNELS_A_BOARD) + _DRIVER * len(valves)
    yield Item("electronics", mass, mass / _PACKED, "Assumed: 40 g a board, and 5 g a channel.", is_dry=True)


def _air_supply(settings: Settings) -> Iterator[Item]:
    if tank := settings.valves.tank:
        metal = _CYLINDER_NECK + _CYLINDER_WALL * tank.volume * max(tank.pressure / _CYLINDER_RATING, 1.0)
        fitted = "Aluminium. Fitted to Luxfer's and Catalina's cylinders of 0.6 to 11 L, within 7 %."
        yield Item("tank", metal, tank.volume + metal / ALUMINIUM, fitted)
    mass = min(0.2 + 100 * tank.volume, 1.3) if tank else 0.1
    yield Item("plumbing", mass, mass / _METAL, "")


def _water_supply(robot: Robot) -> Iterator[Item]:
    given = robot.settings.valves
    power = robot.valves.fillable * pump_flow(robot) if robot.muscles.names else 2.0 * robot.mass
    dry = [("pump", 0.2 + 0.01 * power, 1500.0, "Assumed: 0.2 kg, and 10 g for each hydraulic watt.")]
    if given.accumulator:
        dry += [
            (
                "accumulator",
                0.2 + _STORE * given.accumulator.volume,
                1200.0,
                "Assumed: 0.2 kg, and 2 kg a litre.",
            )
        ]
    if given.battery:
        dry += [("battery", given.battery.energy / 3600 / 180, 1800.0, "Assumed: lithium-ion of 180 Wh/kg.")]
    yield from (
        Item(group, mass, mass / density, source, is_dry=True) for group, mass, density, source in dry
    )
    yield Item("plumbing", 0.2, 0.2 / _METAL, "")
