"""The bill of materials: what to order or to make, with its quantity, size and rating."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bathypod.design.equipment import bought_flow, depth_class, hose_diameter, pump_flow
from bathypod.design.holes import Hole, Seat, patterns
from bathypod.design.page.wiring import free_joints, pressure_range, proposed_boards, reference
from bathypod.design.parts import MusclePart, ValvePart
from bathypod.design.plates import outline
from bathypod.robot.description import Robot
from bathypod.settings.catalogue import catalogue

_SUPPLY_RELIEF = 1.1
"""The supply's relief valve opens at this many times `valves.supply`, and its parts are rated for that."""
_SPLICE = 50
"""Each end of a cord takes this many of its diameters for its eye."""
_THREAD = 0.01
"""A tendon that is shorter than this cannot be tied, so the thread of the fitting's eye takes its place."""
_CUT = 0.003
"""What a saw and a lathe take of a rod, for each piece."""


class BillLine(NamedTuple):
    """So many of one thing. Lines that are otherwise alike are added up."""

    group: str
    item: str
    specification: str
    quantity: float = 1
    unit: str = "pcs"


def bill_of_materials(
    robot: Robot, muscles: Sequence[MusclePart], valves: Sequence[ValvePart], holes: Sequence[Hole]
) -> list[BillLine]:
    """List all that a robot needs besides its links and its computer."""
    groups = (
        _muscles(robot, muscles),
        _mounts(robot, holes),
        _channels(robot, valves),
        _supply(robot),
    )
    lines: list[BillLine] = []
    for group in (*groups, _electronics(robot), _trim(robot)):
        totals: dict[BillLine, float] = defaultdict(float)
        for line in group:
            totals[line._replace(quantity=0)] += line.quantity
        items = list(dict.fromkeys(line.item for line in totals))
        for line in sorted(totals, key=lambda line: items.index(line.item)):
            rounded = math.ceil(round(100 * totals[line], 6)) / 100
            lines.append(line._replace(quantity=int(rounded) if line.unit == "pcs" else rounded))
    return lines


def mm(length: float) -> str:
    """Write a length in millimetres, to a tenth."""
    return f"{round(1e3 * length, 1) + 0.0:g}"


def bar(pressure: float) -> str:
    """Write a pressure in bar."""
    return f"{pressure / 1e5:.3g} bar"


def surroundings(robot: Robot) -> str:
    """Name what is around the robot."""
    return "the water" if robot.settings.water.density else "the air"


def supply_pressures(robot: Robot) -> tuple[float, float, str]:
    """Return the supply's working pressure, that at which its relief valve opens, and what both are over."""
    given, valves = robot.settings.valves, robot.valves
    is_on_board = bool(given.tank or valves.has_water)
    working = valves.fillable if is_on_board else valves.supply
    spare = 0.0 if given.pump.drive == "fixed" else (_SUPPLY_RELIEF - 1) * valves.supply
    return round(working, -4), round(working + spare, -4), surroundings(robot) if is_on_board else "the air"


def _muscles(robot: Robot, muscles: Sequence[MusclePart]) -> Iterator[BillLine]:
    loads: dict[str, float] = defaultdict(float)
    for muscle in muscles:
        loads[muscle.type] = max(loads[muscle.type], muscle.anchors[0].load, muscle.anchors[-1].load)
    cords = {
        each.tendon_diameter: f"for a limit load of {math.ceil(loads[each.type])} N"
        for each in sorted(muscles, key=lambda each: loads[each.type])
    }
    for muscle in sorted(muscles, key=lambda each: (each.diameter, each.type, each.cut_length)):
        angle = math.degrees(robot.settings.muscle_types[muscle.type].braid_angle)
        make = f"braid at {angle:.3g}°"
        if entry := catalogue().get(muscle.type):
            make = entry["source"].partition(",")[0] if "error" in entry else f"{make}, never measured"
        tube = f"{mm(muscle.diameter)} mm bore, {mm(muscle.cut_length)} mm free length"
        yield BillLine("Muscles", "Muscle", f"{muscle.type}: {tube}, for {bar(muscle.rating)}; {make}")
        load = f"for a limit load of {math.ceil(loads[muscle.type])} N"
        length = f", {mm(muscle.fitting_length)} mm from pin to free tube" if muscle.fitting_length else ""
        size = f"{mm(muscle.fitting_diameter)} mm across{length}, {load}"
        adjusts = f"its eye screws out by {mm(_THREAD / 2)} mm"
        yield BillLine(
            "Muscles", "End fitting", f"For {muscle.type}, half of them with a port: {size}; {adjusts}", 2
        )
        if muscle.tendon_length >= _THREAD:
            cord = f"{mm(muscle.tendon_diameter)} mm braided UHMWPE, {cords[muscle.tendon_diameter]}"
            metres = muscle.tendon_length + 2 * _SPLICE * muscle.tendon_diameter
            yield BillLine("Muscles", "Tendon", f"{cord}; with enough for its eyes", metres, "m")


def _mounts(robot: Robot, holes: Sequence[Hole]) -> Iterator[BillLine]:
    line = partial(BillLine, "Mounts")
    folds = [
        (tag, hole.plate) for tag, own in patterns(holes).items() for hole in own if hole.plate is not None
    ]
    for thickness in sorted({fold["thickness"] for _, fold in folds}):
        own = [
            (tag, np.ptp(outline(fold), axis=0).prod())
            for tag, fold in folds
            if fold["thickness"] == thickness
        ]
        tags, area = ", ".join(dict(own)), math.ceil(1e4 * sum(area for _, area in own))
        sheet = (
            f"Cut from {area} cm^2 of {mm(thickness)} mm 2205 duplex steel, and bent as in holes.pdf: {tags}"
        )
        yield line("Plate", sheet, len(own))
    for hole in sorted(holes, key=lambda h: (h.stud.diameter, h.screw_length if h.pattern else 0.0)):
        thread, across = hole.stud.thread, f"{mm(hole.stud.diameter)} mm"
        if hole.plate is not None:
            yield line("Screw", f"{thread} x {mm(hole.screw_length)}, socket head, A4-70, with a washer")
        elif hole.axle or hole.is_welded:
            yield line(
                "Round bar", f"{across}, 2205 duplex steel, for axles and posts", hole.rod_length + _CUT, "m"
            )
        else:
            yield line("Threaded rod", f"{thread}, A4-70, for studs", hole.rod_length + _CUT, "m")
            yield line("Nut", f"{thread}, A4, self-locking", 2 * len(hole.seats))
        if hole.has_nut:
            yield line("Nut", f"{thread}, A4, self-locking", 1 if hole.pattern else 2)
    for hole in sorted((hole for hole in holes if hole.seats), key=lambda hole: hole.pin.diameter):
        yield from (line(*_seat_part(hole, seat)) for seat in hole.seats)
    yield line(
        "Joint stop",
        "At the angles, and for the torques, in the table of joints",
        2 * len(free_joints(robot)),
    )


def _seat_part(hole: Hole, seat: Seat) -> tuple[str, str]:
    """Return the item and the size of what a muscle's path meets at a mount."""
    thread, is_stud = hole.pin.thread, hole.kind.startswith("stud")
    on = f"on a {mm(hole.stud.diameter)} mm axle" if hole.axle else f"on {thread}"
    if diameter := seat.anchor.pulley_diameter:
        size = f"{mm(diameter)} mm at the cord's middle, {mm(seat.anchor.pulley_width or 0.0)} mm wide"
        if seat.is_keyed:
            return "Sheave", f"Aluminium, {size}, with a tie; keyed {on}"
        return "Pulley", f"{size}, with a plain bearing {on}" + (
            "" if is_stud or hole.axle else ", its screw and its nut"
        )
    if seat.kind == "eyelet":
        return "Eyelet", f"A polished ring or bush, {on}"
    if is_stud or hole.axle:
        return "Swivel eye", f"A ball joint or a rod end, {on}"
    return (
        "Shackle",
        f"Or a fork end, with a pin of {mm(hole.pin.diameter)} mm, for the tip of a plate or a post",
    )


def valve_size(robot: Robot, valve: ValvePart) -> str:
    """Write the flow that a channel's valve must have."""
    return f"{'Kv ' if robot.valves.has_water else ''}{6e4 * valve.nominal_flow:.3g} L/min"


def relief_pressure(valve: ValvePart) -> float:
    """Return the pressure over the water at which a channel's relief valve opens."""
    return valve.relief or valve.rating


def _channels(robot: Robot, valves: Sequence[ValvePart]) -> Iterator[BillLine]:
    line, fluid = partial(BillLine, "Channels"), robot.settings.valves.fluid
    inlet, fed = bar(_SUPPLY_RELIEF * robot.valves.supply), robot.muscles.records["channel"].tolist()
    span = f"0 to {pressure_range(robot):g} bar over the {reference(robot)}"
    signals = f"0 to 5 V for {span}", f"0.5 to 4.5 V for {span}"
    command, reading = 2 * ("as in the channel map",) if robot.settings.hardware.regulators else signals
    for number, (valve, given) in enumerate(zip(valves, robot.valves.given, strict=True)):
        size = f"{'Kv' if robot.valves.has_water else 'Nominal flow'} {bought_flow(fluid, valve):.3g} L/min"
        if valve.kind == "solenoid":
            kind = f"2/2, normally closed, switches in {1e3 * given.switching_time:g} ms"
            yield line("Solenoid valve", f"{size} or more; for {fluid} at {inlet}; {kind}", 2)
            yield line("Throttle", "A needle valve, to set each solenoid to its channel's flow", 2)
        else:
            kind = f"{command}; lag {1e3 * given.fill_lag:g} ms"
            yield line("Proportional regulator", f"{size} or more; for {fluid} at {inlet}; {kind}")
        relief, outer = bar(relief_pressure(valve)), f"{mm(hose_diameter(valve.hose_bore))} mm"
        if valve.cushion:
            yield line("Pulsation damper", f"{1e11 * valve.cushion:.2g} mL/bar, for {relief}")
        yield line("Pressure sensor", f"For {fluid}; {reading}")
        passes = "passes its channel's whole flow; can be bled by hand"
        yield line("Relief valve", f"Opens at {relief} over {surroundings(robot)}; {passes}")
        if valve.hose_length:
            hose = f"Polyurethane, {outer} outside and {mm(valve.hose_bore)} mm bore, for {inlet}"
            yield line("Hose", hose, valve.hose_length, "m")
        for item in ("Push-in fitting", "Push-in tee"):  # The sensor and the relief valve each take a tee.
            yield line(item, f"For {outer} hose", 1 + max(fed.count(number), 1))


def _supply(robot: Robot) -> Iterator[BillLine]:
    line, (working, opening, over) = partial(BillLine, "Supply"), supply_pressures(robot)
    rating, count = bar(_SUPPLY_RELIEF * robot.valves.supply), len(robot.valve_names)
    source = _water_source if robot.valves.has_water else _air_source
    yield from (line(*each) for each in source(robot, f"{bar(working)} over {over}"))
    yield line("Relief valve", f"Opens at {bar(opening)} over {over}; passes the supply's whole flow")
    yield line("Shut-off valve", f"For {rating}; the hard-wired stop closes it")
    yield line("Manifold", f"{count} outlets, for {rating}")
    if robot.settings.water.density:
        yield line("Exhaust manifold", f"{count} inlets, and a check valve to the sea that opens at 1 kPa")


def _air_source(robot: Robot, supply: str) -> Iterator[tuple[str, str]]:
    given, tether = robot.settings.valves, robot.settings.tether
    if tank := given.tank:
        size = f"{1e3 * tank.volume:.3g} L of water capacity, for {bar(tank.pressure)}"
        yield "Cylinder", f"Aluminium, {size}, with its valve and burst disc"
        yield "Pressure sensor", f"0 to {bar(1.25 * tank.pressure)}, for the cylinder"
        yield "Pressure regulator", f"From {bar(tank.pressure)} to {supply}"
    else:
        flow = f"{6e4 * given.supply_flow:.3g} normal L/min" if given.supply_flow else "the peak flow"
        yield "Compressor", f"Not on the robot; more than {supply}, at {flow}"
        yield "Pressure regulator", f"Set to {supply}"
        if tether and tether.bore:
            yield "Air line", f"{tether.length:g} m long, with a bore of {mm(tether.bore)} mm"
    yield "Filter", "5 micrometres"


def _water_source(robot: Robot, supply: str) -> Iterator[tuple[str, str]]:
    given = robot.settings.valves
    curve = ", ".join(f"{6e4 * flow:.3g} L/min at {bar(at)}" for at, flow in given.pump.curve or ())
    power = robot.valves.fillable * pump_flow(robot) / given.pump.efficiency
    duty = f"{curve}; takes up to about {power:.0f} W" if curve else "at the peak flow"
    yield "Strainer", "100 micrometres"
    yield "Pump", f"With a {given.pump.drive} drive, for {supply}; {duty}"
    yield "Check valve", f"For {supply}"
    if store := given.accumulator:
        size = (
            f"{1e3 * store.volume:.3g} L, empty at {bar(robot.valves.precharge)} over {surroundings(robot)}"
        )
        yield "Accumulator", f"With a {store.kind}; {size}"
    if given.battery:
        size = (
            f"{given.battery.energy / 3600:.4g} Wh, for a peak of {power + given.battery.other_power:.0f} W"
        )
        yield "Battery", f"Lithium-ion, {size}, with a gauge of its charge"


def _electronics(robot: Robot) -> Iterator[BillLine]:
    group, boards = "Electronics", proposed_boards(robot).values()
    if not robot.settings.hardware.regulators:
        yield BillLine(group, "Board", "Arduino Mega 2560", len(boards))
        for board in boards:
            if dacs := {pins.get("select") for pins in board.get("channels", {}).values()} - {None}:
                yield BillLine(group, "DAC", "MCP4822", len(dacs))
    if count := len(robot.valves.switched):
        yield BillLine(
            group, "Coil driver", "A logic-level MOSFET, with a pull-down and a flyback clamp", 2 * count
        )
    yield BillLine(
        group, "Joint encoder", "Magnetic and absolute; 0 to 5 V for a turn", len(free_joints(robot))
    )
    if robot.legs and not robot.settings.fixed_base:
        yield BillLine(group, "IMU", "It must give an orientation")
    if robot.settings.water.density:
        yield BillLine(group, "Depth sensor", f"Absolute, for {robot.settings.start_depth:.3g} m or more")


def _trim(robot: Robot) -> Iterator[BillLine]:
    settings, group = robot.settings, "Housings and trim"
    rated = depth_class(settings).depth  # Their masses and the depth's margin are for that class.
    depth = f"for {rated if math.isfinite(rated) else settings.start_depth:.0f} m of depth"
    for name, part in settings.parts.items():
        if part.group == "housings" and part.cylinder:
            size = f"{mm(part.cylinder[0])} mm across and {mm(part.cylinder[1])} mm long outside"
            yield BillLine(
                group, "Housing", f"Watertight, {size}, {depth}, with a port for each hose and cable"
            )
        if name == "foam" and part.box:
            size = " x ".join(f"{1e3 * side:.0f}" for side in part.box)
            density = part.mass / math.prod(part.box)
            yield BillLine(group, "Buoyancy foam", f"{size} mm, of {density:.0f} kg/m^3, {depth}")
    for link in settings.links.values():
        if link.ballast and link.ballast.mass:
            yield BillLine(
                group,
                "Ballast",
                f"Of {link.ballast.density:g} kg/m^3; lead has 11340",
                link.ballast.mass,
                "kg",
            )
