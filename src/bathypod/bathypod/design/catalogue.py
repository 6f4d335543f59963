"""Common sizes of valve and hose, and the muscles that a design chooses from."""

import math
from collections.abc import Iterator, Sequence

from bathypod.design.parts import MusclePart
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


def catalogue_notes(muscles: Sequence[MusclePart], settings: Settings) -> Iterator[str]:
    """Say how far the figures of a design can be trusted, for each type that it took from the catalogue."""
    names = [name for name in catalogue() if name not in settings.muscle_types]
    cuts = {
        name: own for name in names if (own := [each.cut_length for each in muscles if each.type == name])
    }
    for name in (name for name in cuts if not is_generic(name, settings)):
        (least, most), error = catalogue()[name]["rest_lengths"], catalogue()[name]["error"]
        outside = sum(not least <= cut <= most for cut in cuts[name])
        span = f"from {1e3 * least:.0f} to {1e3 * most:.0f} mm" + (
            f"; {outside} are cut outside that" if outside else ""
        )
        yield f"{name} is within about {error:.0%} of the peak force of muscles that were measured {span}."
    if generic := [name for name in cuts if is_generic(name, settings)]:
        yield f"These types were never measured, so fit your own before you build: {', '.join(generic)}."


def hose_bore(diameter: float) -> float:
    """Return the bore in m of the hose for a muscle."""
    return next(bore for largest, bore in _BORES if diameter <= 1.001 * largest) / 1e3


def nominal_flow(volume: float) -> int:
    """Return the flow in L/min of the valve for a muscle of this volume."""
    return next((flow for flow in _FLOWS if flow >= 60_000 * _FILLS * volume), _FLOWS[-1])
