"""Common sizes of muscle, valve and hose. The muscles are generic, and no maker's: fit your own before you build."""

import math
from typing import Any

from bathypod.trials.variants import written

_DIAMETERS = 2, 3, 5, 7, 10, 15, 20, 30, 40
"""In mm."""
_BRAID_ANGLE, _RATING = 25, 6
_FLOWS = 20, 50, 100, 200, 350, 700, 1400, 3000
"""The valves' nominal flows, in L/min."""
_BORES = (0.003, 1.5), (0.01, 2.5), (0.02, 4), (math.inf, 6)
"""For muscles up to a diameter in m, the hose's bore in mm."""
_FILLS = 25
"""A valve's nominal flow is this many of its muscle's volumes in a second, which fills that in about 0.15 s."""


def muscle_types() -> dict[str, dict[str, Any]]:
    """Return the types as a file has them. Each is the 20 mm muscle of the bundled robot, scaled."""
    return {
        f"d{size}": {
            "law": "schulte",
            "diameter": f"{size} mm",
            "braid_angle": f"{_BRAID_ANGLE} deg",
            "max_pressure": f"{_RATING} bar",
            "force_offset": written(-0.05 * size**2, "N"),
            "elastic_linear": written(4 * size**2, "N"),
            "fitting_mass": written(0.42 * size**2, "g"),
        }
        for size in _DIAMETERS
    }


def hose_bore(diameter: float) -> float:
    """Return the bore in m of the hose for a muscle."""
    return next(bore for largest, bore in _BORES if diameter <= 1.001 * largest) / 1e3


def nominal_flow(volume: float) -> int:
    """Return the flow in L/min of the valve for a muscle of this volume."""
    return next((flow for flow in _FLOWS if flow >= 60_000 * _FILLS * volume), _FLOWS[-1])
