"""A design's budget of mass and volume: it puts every part into the robot, trims that, and lists what it weighs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from bathypod.base.errors import suggest
from bathypod.base.results import Fact
from bathypod.design.equipment import YOURS, Item, equipment
from bathypod.design.surfaces import added_links
from bathypod.design.trim import Entries, find_deck, find_trim, stow
from bathypod.importing.balance import balance
from bathypod.robot.description import Robot, build_robot
from bathypod.robot.musculature import ALUMINIUM, muscle_entries
from bathypod.robot.weights import air_mass, part_link
from bathypod.settings.model import Settings
from bathypod.settings.overrides import ABSENT
from bathypod.trials.variants import Changes, variant, written


def trimmed(settings: Settings, changes: Changes, wet_weight: float | None = None) -> Changes:
    """Return the `changes` to a robot on motors, with its `parts`, what is taken out, and its foam and ballast.

    With its tank empty it then has this weight in water, or else the one that it had. Any ballast that it had is
    replaced. If the changes give it no muscles, those and their valves are guessed. A rig is not trimmed.
    """
    changes = {key: value for key, value in changes.items() if key not in ("links", "parts")}
    given = build_robot(settings)
    wet_weight = settings.design.budget.wet_weight or wet_weight or given.wet_weight
    links = lightened_links(settings.overridden(changes=changes), given)
    robot = variant(settings, changes | {"links": links})
    items, own = equipment(robot, wet_weight), robot.settings.document.get("parts") or {}
    parts = _on_bodies(robot, [item for item in items if item.at is not None])
    if not _stands(robot):  # The mass of a planar chain's link counts all that is on it.
        carried = ({} if settings.chain else _written(parts)) | own
        return changes | {"links": links or ABSENT, "parts": carried or ABSENT}
    deck, root = find_deck(robot), robot.skeleton.root_link
    parts |= stow(robot, deck, [*_merged([item for item in items if item.at is None]).values()])

    def with_trim(trim: Entries) -> Changes:
        entries = _written(parts | trim)
        lead = {root: links.get(root, {}) | {"ballast": entries.pop("ballast")}} if "ballast" in trim else {}
        return changes | {"links": links | lead or ABSENT, "parts": entries | _renamed(own, entries)}

    loaded, aim = variant(settings, found := with_trim({})), wet_weight
    for _ in range(4 if settings.water.density else 0):  # Ballast that sticks out displaces water.
        found = with_trim(find_trim(loaded, deck, aim))
        miss = wet_weight - trim_states(variant(settings, found))[-1].wet_weight
        if abs(miss) < 0.01 * wet_weight:
            break
        aim += miss
    return found


def budget_notes(given: Settings, designed: Robot) -> Iterator[str]:
    """Say what the budget has done to the robot that was given, or has had to take for granted."""
    is_lightened = given.design.budget.taken_out or any(link.taken_out for link in given.links.values())
    if given.motors and not is_lightened:
        yield "The links still have their motors' mass; give design.budget.taken_out to take that away."
    for store in ("tank", "battery") if given.motors else ():
        if getattr(given.valves, store) and store not in (*given.design.budget.parts, *given.parts):
            yield f"The {store} was added to its mass. If the URDF has it, give design.budget.parts.{store}.mass: 0."
    if given.chain:
        mounts = sum(item.mass for item in equipment(designed, 0.0) if item.group == "brackets")
        yield f"Its mounts weigh {mounts:.2g} kg in all. They are not added, so count them in chain.link_mass."
    lines = {line.name for line in mass_budget(designed)}
    for name, part in given.design.budget.parts.items():
        if (part.mass or part.volume) and name not in lines:
            yield f"design.budget.parts.{name} was not counted, since the robot gets none. List yours under `parts`."
    if given.water.density and (
        old := sum(link.ballast.mass for link in given.links.values() if link.ballast)
    ):
        yield f"The {old:.3g} kg of ballast that it had on motors is gone, since it was trimmed anew."


def _renamed(own: Entries, added: Entries) -> Entries:
    """Return the user's parts, under other names where the design's have theirs."""
    return {f"own_{name}" if name in added else name: part for name, part in own.items()}


def _stands(robot: Robot) -> bool:
    return bool(robot.legs) and not robot.settings.fixed_base


def lightened_links(settings: Settings, robot: Robot) -> dict[str, dict[str, Any]]:
    """Return the file's `links`, less what is taken out, and for a walker in water without its ballast."""
    links = {name: dict(link) for name, link in (settings.document.get("links") or {}).items()}
    for link in links.values() if _stands(robot) and settings.water.density else ():
        link.pop("ballast", None)
    names = [name for name in robot.skeleton.links if name not in added_links(robot)]
    taken = {name: link.taken_out for name, link in settings.links.items()}
    for pattern, mass in settings.design.budget.taken_out.items():
        if not (matches := [name for name in names if name == pattern or fnmatchcase(name, pattern)]):
            problem = f"the URDF has no link '{pattern}'; {suggest(pattern, names)}"
            raise settings.error("design.budget.taken_out", problem)
        for name in matches:
            taken[name] = taken.get(name, 0.0) + mass
            links.setdefault(name, {})["taken_out"] = written(taken[name], "kg", 6)
    return {name: link for name, link in links.items() if link}


def _merged(items: Sequence[Item]) -> dict[tuple[str, int], Item]:
    """Return one item for each line of the budget on each body, at the centre of mass of those that it stands for."""
    alike, merged = defaultdict(list), {}
    for item in items:
        alike[item.group, item.body].append(item)
    for key, own in alike.items():
        mass, volume = sum(item.mass for item in own), sum(item.volume for item in own)
        places = np.array([item.at for item in own if item.at is not None])
        at = np.average(places, axis=0, weights=[item.mass + 1e-12 for item in own]) if len(places) else None
        merged[key] = replace(own[0], mass=mass, volume=volume, at=at)
    return merged


def placed_name(group: str | None, link: str) -> str:
    """Return the name of the part that a design puts on a link, for one line of its budget."""
    return f"{group}_on_{link}"[:80]


def _on_bodies(robot: Robot, items: Sequence[Item]) -> Entries:
    """Return the items that the muscles place, as parts on the first link of each body."""
    first, parts = {link.body: name for name, link in reversed([*robot.skeleton.links.items()])}, Entries()
    for (group, body), item in _merged(items).items():
        link = robot.skeleton.links[name := first[body]]
        place = {
            "link": name,
            "mass": item.mass,
            "at": list((np.asarray(item.at) - link.position) @ link.rotation),
        }
        parts[placed_name(group, name)] = place | {
            "volume": item.volume,
            "group": group,
            "source": item.source,
        }
    return parts


def _written(parts: Entries) -> Entries:
    """Write parts as they stand in a file. Only the first of each line says where its figures come from."""
    entries, said = Entries(), set()
    for name, part in parts.items():
        if not (part["mass"] or part.get("volume") or part.keys() & {"holds_air", "cylinder"}):
            continue
        entries[name] = entry = part | {"mass": written(part["mass"], "kg", 4)}
        for key in part.keys() & {"at", "box", "cylinder"}:
            entry[key] = [round(float(value), 4) + 0.0 for value in part[key]]
        if "volume" in part:
            entry["volume"] = written(1e6 * part["volume"], "mL", 4)
        if (group := part.get("group", name)) in said:
            del entry["source"]
        if group == name:
            entry.pop("group", None)
        said.add(group)
    return entries


@dataclass(frozen=True)
class BudgetLine:
    """One line of the mass budget. The lines add up to the simulated robot, with its tank full."""

    name: str
    mass: float
    volume: float
    """The water that it displaces."""
    source: str


def mass_budget(robot: Robot) -> list[BudgetLine]:
    """List what a robot's mass and volume are made of."""
    lines = dict[str, BudgetLine]()
    for line in _added_lines(robot):
        if old := lines.get(line.name):
            line = BudgetLine(
                line.name, old.mass + line.mass, old.volume + line.volume, old.source or line.source
            )
        lines[line.name] = line
    added = [line for line in lines.values() if line.mass or line.volume]
    mass, volume = (
        robot.mass - sum(line.mass for line in added),
        robot.volume - sum(line.volume for line in added),
    )
    return [
        BudgetLine("structure", mass, volume, "The links, as the robot's file and its URDF give them."),
        *added,
    ]


def _added_lines(robot: Robot) -> Iterator[BudgetLine]:
    settings, muscles = robot.settings, robot.muscles
    displaced, wet = defaultdict[str, float](float), 1.0 if settings.water.density else 0.0
    for shape, hull in zip(robot.skeleton.shapes, robot.hulls, strict=False):
        displaced[shape.link] += float(hull["displacement"])
    yield BudgetLine("taken out", -sum(link.taken_out for link in settings.links.values()), 0.0, YOURS)
    fittings = sum(settings.muscle_types[muscle.type].fitting_mass for _, muscle in muscle_entries(settings))
    filling, bulk = (
        settings.filling_density * muscles.volumes.sum(),
        (muscles.volumes + muscles.solid_volumes).sum(),
    )
    tubes = muscles.masses.sum() - fittings - filling
    yield BudgetLine(
        "muscles",
        float(tubes),
        wet * float(bulk - fittings / ALUMINIUM),
        "Each type's mass_per_length, and its volume when taut.",
    )
    yield BudgetLine(
        "fittings", fittings, wet * fittings / ALUMINIUM, "Each type's fitting_mass, in aluminium."
    )
    yield BudgetLine("water in the muscles", float(filling), 0.0, "As they are when it stands.")
    for name, part in settings.parts.items():
        volume = displaced[part_link(name)] if part.has_shape else wet * part.volume
        yield BudgetLine(part.group or name, part.mass, volume, part.source)
        if part.holds_air:
            yield BudgetLine("air", air_mass(settings), 0.0, "A full tank's, as a real gas at 20 degrees C.")
    for name, link in settings.links.items():
        if link.ballast:
            source = f"Of {link.ballast.density:g} kg/m^3. Inside a sealed shape it displaces nothing."
            yield BudgetLine("ballast", link.ballast.mass, displaced[f"{name}_ballast"], source)


@dataclass(frozen=True)
class TrimState:
    """How a standing robot hangs in the water, with its tank full or empty."""

    tank: str | None
    """`full` or `empty`, or None if it has no tank."""
    mass: float
    wet_weight: float
    load_offset: list[float] | None
    """The x and y of the wet weight's line from the middle of the feet, unless it floats."""
    righting_height: float
    """How far the centre of buoyancy lies over the centre of mass."""


def trim_states(robot: Robot) -> list[TrimState]:
    """Weigh a walker in water with its tank full and empty. The air lies in its part, or else at the trunk's centre."""
    if not (_stands(robot) and robot.settings.water.density):
        return []
    settings, full, states = robot.settings, balance(robot), []
    tank = next((part for part in settings.parts.values() if part.holds_air), None)
    at = robot.skeleton.links[tank.link].in_body(tank.at) if tank else robot.skeleton.bodies["centre"][0]
    for name, used in (
        (("full", 0.0), ("empty", air_mass(settings))) if settings.valves.tank else ((None, 0.0),)
    ):
        weight, mass = full.wet_weight - settings.gravity * used, full.mass - used
        moment = full.moment - settings.gravity * used * (at - full.soles.mean(axis=0))[:2]
        height = full.centre_of_buoyancy[2] - (full.mass * full.centre_of_mass[2] - used * at[2]) / (
            mass or np.nan
        )
        states.append(
            TrimState(name, mass, weight, (moment / weight).tolist() if weight > 0 else None, float(height))
        )
    return states


def budget_facts(lines: Sequence[BudgetLine], states: Sequence[TrimState]) -> Iterator[Fact]:
    """Give the summary's lines on mass and trim."""
    added = sorted(lines[1:], key=lambda line: -abs(line.mass))
    listed = "".join(f", {line.name} {line.mass:.3g}" for line in added)
    yield "mass", f"{sum(line.mass for line in lines):.3g} kg: structure {lines[0].mass:.3g}{listed}"
    if states:
        weights = (
            f"{each.wet_weight:.3g} N" + (f" with the tank {each.tank}" if each.tank else "")
            for each in states
        )
        offsets = [1e3 * math.hypot(*each.load_offset) for each in states if each.load_offset]
        bears = f", within {math.floor(max(offsets)) + 1} mm of the middle of the feet" if offsets else ""
        yield "in water", " and ".join(weights) + (bears if len(offsets) == len(states) else "; IT FLOATS")
