"""What an import found, for people and for programs."""

import math
from typing import Any

from bathypod.control.gait.generator import GaitGenerator
from bathypod.importing.balance import Balance, balance
from bathypod.importing.importer import Imported
from bathypod.loop.envelope import summary_of
from bathypod.settings.gait import GAITS, Envelope, PatternSettings

_MEASURED = {"envelope", "refused"}


def findings(imported: Imported) -> dict[str, Any]:
    """In SI units. Figures are those of the robot as written, with its ballast."""
    robot, now, gait = imported.robot, balance(imported.robot), GaitGenerator(imported.robot)
    link = imported.ballast_link
    ballast = robot.settings.links[link].ballast if link else None
    return {
        "mass": now.mass,
        "volume": now.volume,
        "wet_weight": now.wet_weight,
        "centre_of_mass": now.centre_of_mass,
        "centre_of_buoyancy": now.centre_of_buoyancy,
        "trim": now.trim,
        "load_offset": now.load_offset,
        "ballast": {"link": link, "mass": ballast.mass, "at": ballast.at} if ballast else None,
        "without_ballast": {
            key: getattr(imported.bare or now, key) for key in ("mass", "volume", "wet_weight")
        },
        "feet": gait.feet,
        "stand": dict(zip(robot.joint_names, robot.stand.tolist(), strict=True)),
        "lie": dict(zip(robot.joint_names, robot.lie.tolist(), strict=True)),
        "axes": robot.settings.axes.model_dump(),
        "notes": imported.notes,
        "mended_meshes": _mended(imported),
        "walks": imported.failure is None,
        "speed": imported.speed,
        "speed_range": None if imported.failure else (-gait.envelope[1], gait.envelope[0]),
        "envelope": None
        if imported.failure
        else dict(zip(Envelope.model_fields, gait.envelope.tolist(), strict=True)),
        "gaits": {
            name: pattern.model_dump(include=_MEASURED) for name, pattern in _patterns(imported).items()
        },
    }


def facts(imported: Imported) -> list[tuple[str, str]]:
    robot, now, gait = imported.robot, balance(imported.robot), GaitGenerator(imported.robot)
    lines = [
        ("robot", f"{robot.skeleton.name}, with {len(robot.joint_names)} joints"),
        ("feet", ", ".join(gait.feet)),
        ("mass", f"{now.mass:.4g} kg"),
        ("volume", f"{1000 * now.volume:.4g} L, with overlap counted once"),
        ("wet weight", f"{now.wet_weight:.4g} N in water of {robot.settings.water.density:g} kg/m^3"),
        ("trim", _trim(now)),
    ]
    link, bare = imported.ballast_link, (imported.bare or now).wet_weight
    if link and (ballast := robot.settings.links[link].ballast):
        fault = "floats" if bare <= 0 else "is too light to walk"
        at = ", ".join(f"{value:zg}" for value in ballast.at)
        added = f"ADDED {ballast.mass:g} kg to '{link}' at ({at}) m, which the figures above include"
        lines.append(("ballast", f"{added}. Without it the robot {fault}, with a wet weight of {bare:.3g} N"))
    if mended := _mended(imported):
        lines.append(("meshes", f"holes were closed in those of {', '.join(mended)}; check the volume"))
    if imported.failure:
        return [*lines, ("walk", f"FAILED in simulation: {imported.failure}")]
    lines.append(("walk", f"held {imported.speed:.3f} m/s in simulation"))
    return lines + [
        (name, summary_of(pattern.model_dump(include=_MEASURED)))
        for name, pattern in _patterns(imported).items()
    ]


def _patterns(imported: Imported) -> dict[str, PatternSettings]:
    gait = imported.robot.settings.gait
    return {} if imported.failure else {name: gait.pattern(name) for name in GAITS[len(imported.robot.legs)]}


def _mended(imported: Imported) -> list[str]:
    return list(dict.fromkeys(s.link for s in imported.robot.skeleton.shapes if s.mesh and s.mesh.mended))


def _trim(now: Balance) -> str:
    x, y, z = now.centre_of_buoyancy - now.centre_of_mass
    roll, pitch = map(math.degrees, now.trim)
    height = f"{1000 * abs(z):.1f} mm {'above' if z >= 0 else 'below'}"
    text = f"buoyancy acts {_offset(x, y)} of the centre of mass, and {height} it"
    if z < 0:
        text += ", so off the ground it tends to turn over"
    elif z > 1e-6:
        text += f", which balances at a roll of {roll:z.1f} and a pitch of {pitch:z.1f} degrees"
    if now.load_offset is not None:
        text += f". The wet weight bears {_offset(*now.load_offset)} of the middle of the feet"
    return text


def _offset(x: float, y: float) -> str:
    x, y = round(1000 * x, 1), round(1000 * y, 1)
    return (
        f"{abs(x):.1f} mm {'ahead' if x >= 0 else 'aft'} and {abs(y):.1f} mm {'left' if y >= 0 else 'right'}"
    )
