"""Common sizes of valve and hose, and the muscles that a design chooses from."""

import math

from bathypod.settings.catalogue import catalogue
from bathypod.settings.model import Settings

_FLOWS = 20, 50, 100, 200, 350, 700, 1400, 3000
"""The valves' nominal flows, in L/min."""
_BORES = (0.003, 1.5), (0.01, 2.5), (0.02, 4), (math.inf, 6)
"""For muscles up to a diameter in m, the hose's bore in mm."""
_FILLS = 25
"""A valve's nominal flow is this many of its muscle's volumes in a second, which fills that in about 0.15 s."""


def usual_muscles() -> list[str]:
    """Return the catalogue's types, but for a generic one that has the size of a measured one."""
    entries = sorted(catalogue().items(), key=lambda item: "error" in item[1])
    return list({entry["type"]["diameter"]: name for name, entry in entries}.values())


def is_generic(name: str, settings: Settings) -> bool:
    """Say whether a type is one of the catalogue's that were never measured. The user's own are trusted."""
    return name not in settings.muscle_types and "error" not in catalogue()[name]


def hose_bore(diameter: float) -> float:
    """Return the bore in m of the hose for a muscle."""
    return next(bore for largest, bore in _BORES if diameter <= 1.001 * largest) / 1e3


def nominal_flow(volume: float) -> int:
    """Return the flow in L/min of the valve for a muscle of this volume."""
    return next((flow for flow in _FLOWS if flow >= 60_000 * _FILLS * volume), _FLOWS[-1])
