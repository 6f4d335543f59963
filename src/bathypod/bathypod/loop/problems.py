"""What went wrong in a run, in plain sentences. Each function takes plain numbers, and gives none for a good run."""

from collections.abc import Mapping, Sequence

_SPEED_SHARE, _LEAST_SPEED = 0.15, 0.015
_TURN_SHARE, _LEAST_TURN = 0.3, 0.02
_LEAST_RESERVE = 0.02
_MOST_VEER, _MOST_ROCKING = 0.35, 0.35
"""Radians."""


def listed(names: Sequence[str]) -> str:
    if len(names) > 4:
        return f"{', '.join(names[:3])} and {len(names) - 3} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def safe_stop(time: float, fault: str) -> str:
    return f"The safety gate stopped it at {time:.2f} s: {fault}."


def missed_speed(speed: float, command: float, cause: str = "", way: str = "") -> list[str]:
    if abs(speed - command) <= max(_SPEED_SHARE * abs(command), _LEAST_SPEED):
        return []
    went = "went the wrong way, at" if speed * command < 0 and abs(speed) > _LEAST_SPEED / 10 else "made"
    return [_because(f"It {went} {speed:z.3f} m/s{way} for a command of {command:.3g}", cause)]


def missed_turn(yaw_rate: float, command: float, heading_change: float, cause: str = "") -> list[str]:
    if command == 0 and abs(heading_change) > _MOST_VEER:
        return [_because(f"It turned by {heading_change:.2f} rad, though told to go straight", cause)]
    if command != 0 and abs(yaw_rate - command) > max(_TURN_SHARE * abs(command), _LEAST_TURN):
        return [_because(f"It turned at {yaw_rate:z.3f} rad/s for a command of {command:.3g}", cause)]
    return []


def missed_goal(
    distance: float, arrived: bool, odometry_error: float, tolerance: float, has_log: bool
) -> list[str]:
    if not arrived:
        return [f"It was still {distance:.2f} m from its goal at the end."]
    advice = "" if has_log else "; a Doppler log (sensors.velocity) would mend that"
    cause = f"its odometry is off by {odometry_error:.2f} m{advice}"
    cause = cause if odometry_error > distance / 2 else "it could not stay there"
    return [_because(f"It ended {distance:.2f} m from its goal", cause)] if distance > 4 * tolerance else []


def drift(sideways: float, distance: float, height: float, turned: float, cause: str = "") -> list[str]:
    """`sideways` is how far it slid across its own heading, and `height` is its size. A turn skids it a little."""
    if abs(sideways) <= 0.15 * abs(distance) + 0.5 * height * (1 + abs(turned)):
        return []
    return [
        _because(f"It drifted {abs(sideways):.2f} m sideways while it walked {abs(distance):.2f} m", cause)
    ]


def rocking(tilt: float, cause: str = "") -> list[str]:
    return [_because(f"Its body swayed by up to {tilt:.2f} rad", cause)] if tilt > _MOST_ROCKING else []


def restless(sway: float, height: float, cause: str = "") -> list[str]:
    if sway <= max(0.01, 0.03 * height):
        return []
    return [_because(f"It moved by {100 * sway:.1f} cm while it was told to stand", cause)]


def lost_footing(sliding: float, tipping: float, moved: float, cause: str = "") -> list[str]:
    """Of a robot that stands, from its least reserves."""
    lost = [
        what for what, reserve in (("sliding", sliding), ("tipping", tipping)) if reserve < _LEAST_RESERVE
    ]
    fact = (
        f"It had no reserve left against {' or '.join(lost)}, and ended {100 * moved:.0f} cm from its place"
    )
    return [_because(fact, cause)] if lost else []


def low_margins(
    margins: Mapping[str, float], floors: Mapping[str, float], what: str = "true margin"
) -> list[str]:
    """A chain that has no floor need only stay above zero."""
    buckling = [name for name, margin in margins.items() if margin < 0]
    low = [name for name, margin in margins.items() if 0 <= margin < floors.get(name, 0.0)]
    endings = (
        (buckling, "where it can buckle"),
        (
            low,
            "which is under its floor: it was bent far from its target, or a muscle failed or is not as modelled",
        ),
    )
    return [
        f"The {what} of {listed(names)} fell to {min(margins[name] for name in names):.3g} N m/rad, {ending}."
        for names, ending in endings
        if names
    ]


def _because(fact: str, cause: str) -> str:
    return f"{fact}: {cause}." if cause else f"{fact}."
