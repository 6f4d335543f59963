"""The figures that sum a run up. Each is in SI units, and absent if the bag cannot give it."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.recording.report.digest import Digest
from bathypod.recording.report.signals import Quantity

_LEAST_SPEED = 1e-3


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    unit: str
    value: float


def figures(digest: Digest) -> list[Figure]:
    """Means are over the second half, as those of `bathypod walk` are. A safe stop in that leaves none."""
    series, halfway, late_mean = digest.series, digest.halfway, digest.late_mean
    speed, used, per_metre = late_mean(Quantity.SPEED, "measured", "log"), math.nan, math.nan
    if air := series[Quantity.AIR].get("used"):
        outline, used = air.outline(), air.last - air.first
        if abs(speed) > _LEAST_SPEED and digest.last > halfway:
            late = air.last - float(np.interp(halfway, outline.time, outline.mean))
            per_metre = late / abs(speed) / (digest.last - halfway)
    errors = digest.errors.values()
    rms = math.sqrt(sum(e.squares for e in errors) / sum(e.count for e in errors)) if errors else math.nan
    peaks = [float(pressure.outline().high.max()) for pressure in series[Quantity.PRESSURE].values()]
    least_margin = min(digest.least_margins.values(), default=math.nan)
    true = digest.summary.model_dump(exclude_none=True) if digest.summary else {}
    tension = series[Quantity.TENSION].get("greatest")
    duty = [contact.mean(halfway) for contact in digest.contacts.values()]
    found = [
        Figure("duration", "duration", "s", digest.last - digest.first),
        Figure("speed", "speed, second half", "m/s", speed),
        Figure("yaw_rate", "yaw rate, second half", "rad/s", late_mean(Quantity.TURN, "measured")),
        Figure("stride_period", "median stride", "s", digest.strides.median_period),
        Figure("duty_factor", "duty factor, second half", "", float(np.mean(duty)) if duty else math.nan),
        Figure("tracking_error", "RMS tracking error", digest.run.unit(Quantity.ANGLE, *digest.errors), rms),
        Figure("peak_pressure", "peak pressure", "Pa", max(peaks, default=math.nan)),
        Figure("min_margin", "true least margin", "N m/rad", true.get("min_margin", math.nan)),
        Figure("min_monitor_margin", "monitor's least margin", "N m/rad", least_margin),
        Figure("air", "air used", "normal litres", used),
        Figure("air_per_metre", "air per metre, second half", "normal litres/m", per_metre),
        Figure("max_tension", "tether's greatest tension", "N", tension.last if tension else math.nan),
        Figure("sliding_reserve", "least reserve against sliding", "", true.get("sliding_reserve", math.nan)),
        Figure("tipping_reserve", "least reserve against tipping", "", true.get("tipping_reserve", math.nan)),
    ]
    is_cut = bool(digest.stops) and digest.last_inactive > halfway
    return [
        each for each in found if math.isfinite(each.value) and not (is_cut and "second half" in each.label)
    ]
