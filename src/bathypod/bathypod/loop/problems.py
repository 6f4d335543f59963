"""Judges a run or a recording from plain numbers. Each function gives no problem for a good one.

The limits of a good walk are set here and nowhere else.
"""

from collections.abc import Mapping, Sequence

from bathypod.base.problems import Problem
from bathypod.devices.signals import Velocity
from bathypod.loop.mileage import Means, Mileage

SPEED_TOLERANCE, SPEED_RESOLUTION = 0.15, 0.015
"""A speed may miss its command by this share, or by this many m/s, which is what slipping feet alone can cost."""
MAX_ROCKING = MAX_VEER = 0.35
"""A body that tilts by more radians than this, or that veers by more from a straight course, walks badly."""
STEADY_TILT = STEADY_VEER = 0.25
"""A search accepts only this many radians, so that the gait that it finds has room for rougher ground."""

_TURN_TOLERANCE, _TURN_RESOLUTION = 0.3, 0.02
"""A turn may miss by this share or this many rad/s. That is more than a speed may, since turning feet skid."""
_LEAST_RESERVE = 0.02
"""A robot with less than this share of its grip or its footprint left has begun to slide or to tip."""


def listed(names: Sequence[str]) -> str:
    """Return the names as a phrase, with only the first few of many."""
    if len(names) > 4:
        return f"{', '.join(names[:3])} and {len(names) - 3} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def safe_stop(time: float, fault: str) -> Problem:
    return Problem("safe_stop", f"The safety gate stopped it at {time:.2f} s: {fault}.")


def missed_command(made: Means, command: Velocity, turned: float, cause: str = "") -> list[Problem]:
    """Judge the mean velocity. `turned` is the whole change of heading, in radians."""
    found = _missed_speed("missed_speed", made.speed, command.forward, "m/s", cause)
    if command.sideways:
        found += _missed_speed(
            "missed_sideways_speed", made.sideways_speed, command.sideways, "m/s sideways", cause
        )
    if not command.turn and abs(turned) > MAX_VEER:
        found += _because("veered", f"It turned by {turned:.2f} rad, though told to go straight", cause)
    allowed = max(_TURN_TOLERANCE * abs(command.turn), _TURN_RESOLUTION)
    if command.turn and abs(made.yaw_rate - command.turn) > allowed:
        fact = f"It turned at {made.yaw_rate:z.3f} rad/s for a command of {command.turn:.3g}"
        found += _because("missed_turn", fact, cause)
    return found


def _missed_speed(code: str, speed: float, command: float, unit: str, cause: str) -> list[Problem]:
    is_off = abs(speed - command) > max(SPEED_TOLERANCE * abs(command), SPEED_RESOLUTION)
    is_reversed = speed * command < 0 and abs(speed) > SPEED_RESOLUTION / 10
    went = "went the wrong way, at" if is_reversed else "made"
    fact = f"It {went} {speed:z.3f} {unit} for a command of {command:.3g}"
    return _because(code, fact, cause) if is_off else []


def missed_goal(
    distance: float, arrived: bool, odometry_error: float, tolerance: float, has_log: bool
) -> list[Problem]:
    """Judge how far from its last goal it ends. `arrived` is whether it ever believed that it was there."""
    if not arrived:
        return [Problem("not_at_goal", f"It was still {distance:.2f} m from its goal at the end.")]
    advice = "" if has_log else "; a Doppler log (sensors.velocity) would mend that"
    cause = f"its odometry is off by {odometry_error:.2f} m{advice}"
    cause = cause if odometry_error > distance / 2 else "it could not stay there"
    fact = f"It ended {distance:.2f} m from its goal"
    return _because("missed_goal", fact, cause) if distance > 4 * tolerance else []


def unsteady_gait(path: Mileage, command: Velocity, height: float, cause: str = "") -> list[Problem]:
    """Judge how it slid and rocked along a `path`. A tall robot may slide further, and a turn skids it a little."""
    sideways, distance = abs(path.sideways), abs(path.distance)
    drifted = not command.sideways and sideways > 0.15 * distance + 0.5 * height * (1 + abs(path.heading))
    fact = f"It drifted {sideways:.2f} m sideways while it walked {distance:.2f} m"
    return (_because("drifted", fact, cause) if drifted else []) + rocking(path.tilt, cause)


def rocking(tilt: float, cause: str = "") -> list[Problem]:
    return _because("rocked", f"Its body swayed by up to {tilt:.2f} rad", cause) if tilt > MAX_ROCKING else []


def restless(sway: float, height: float, cause: str = "") -> list[Problem]:
    """Judge how far the body of a standing robot moved."""
    fact = f"It moved by {100 * sway:.1f} cm while it was told to stand"
    return _because("restless", fact, cause) if sway > max(0.01, 0.03 * height) else []


def lost_footing(sliding: float, tipping: float, moved: float, cause: str = "") -> list[Problem]:
    """Judge the least reserves of a standing robot."""
    lost = " or ".join(
        what for what, reserve in (("sliding", sliding), ("tipping", tipping)) if reserve < _LEAST_RESERVE
    )
    fact = f"It had no reserve left against {lost}, and ended {100 * moved:.0f} cm from its place"
    return _because("lost_footing", fact, cause) if lost else []


def low_margins(
    margins: Mapping[str, float], floors: Mapping[str, float], what: str = "true margin"
) -> list[Problem]:
    """Judge each chain's least margin. One that has no floor need only stay above zero."""
    buckling = [name for name, margin in margins.items() if margin < 0]
    low = [name for name, margin in margins.items() if 0 <= margin < floors.get(name, 0.0)]
    why_low = "it was bent far from its target, or a muscle failed or is not as modelled"
    findings = (
        ("can_buckle", buckling, "where it can buckle"),
        ("under_floor", low, f"which is under its floor: {why_low}"),
    )
    return [
        Problem(code, f"The {what} of {listed(names)} fell to {least:.3g} N m/rad, {ending}.")
        for code, names, ending in findings
        if (least := min((margins[name] for name in names), default=None)) is not None
    ]


def _because(code: str, fact: str, cause: str) -> list[Problem]:
    return [Problem(code, f"{fact}: {cause}." if cause else f"{fact}.")]
