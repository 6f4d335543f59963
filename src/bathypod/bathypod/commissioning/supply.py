"""Tells a supply that is weak or has failed from faults of single channels, which look the same one at a time."""

import numpy as np

from bathypod.base.records import Array, Mask
from bathypod.commissioning.rig import AbortError, Rig

_REACHED = 0.9
"""A channel that reads this share of its command has been fed."""
_CLEARLY_OVER = 1.15
"""A channel that is fed to this many times the pressure of those that fall short shows that the supply is sound."""
_LIKE_A_WEAK_SUPPLY = "dead_valve", "leak", "unexplained", "unsound_sensor", "wrong_scale"


def is_short(rig: Rig, readings: Array, commands: Array) -> Mask:
    """Say of each usable channel whether its reading falls short of its command."""
    return rig.usable & (readings < _REACHED * commands - rig.specs["deadband"])


def check_supply(rig: Rig, readings: Array, commands: Array) -> None:
    """End the run if most channels fall short of these commands, and no other is fed to a higher pressure."""
    short = is_short(rig, readings, commands)
    if short.sum() > max(rig.usable.sum() / 2, 1):
        reached = max(np.median(readings[short]), 0.0)
        if not (rig.usable & ~short & (readings > _CLEARLY_OVER * reached)).any():
            raise blame_supply(rig, f"Most channels reach only about {reached / 1e3:.0f} kPa")


def blame_supply(rig: Rig, fact: str) -> AbortError:
    """Withdraw what a weak supply may have brought on single channels, and return what to raise."""
    rig.findings[:] = [each for each in rig.findings if each.problem.code not in _LIKE_A_WEAK_SUPPLY]
    return rig.abort(
        "weak_supply", f"{fact}: the supply is weak or has failed, or the file's scales are wrong."
    )
