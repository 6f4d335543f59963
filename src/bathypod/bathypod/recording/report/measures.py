"""Measures and judges a recorded run, by the means and the limits that a walk is judged by."""

import math
import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from bathypod.base.problems import Problem
from bathypod.base.results import OPTIONAL, Fact
from bathypod.devices.signals import Velocity
from bathypod.loop import problems
from bathypod.loop.mileage import Means, Mileage
from bathypod.recording.report.digest import Digest
from bathypod.recording.report.outline import BINS

_USUAL_HEIGHT = 0.5
"""A bag does not say how tall its robot stands, so its drift is judged as if that were this many metres."""
_SETTLING, _LONGEST_SILENCE = 2.0, 1.0
"""A command is steady if it has not changed for this many seconds before halfway, nor paused for this many."""
_LABELS = {
    "duration": ("duration", "s"),
    "speed": ("speed, second half", "m/s"),
    "yaw_rate": ("yaw rate, second half", "rad/s"),
    "stride_period": ("median stride", "s"),
    "duty_factor": ("duty factor, second half", ""),
    "tracking_error": ("RMS tracking error", "rad or m"),
    "peak_pressure": ("peak pressure", "Pa"),
    "min_margin": ("true least margin", "N m/rad"),
    "min_monitor_margin": ("monitor's least margin", "N m/rad"),
    "air": ("air used", "normal litres"),
    "air_per_metre": ("air per metre, second half", "normal litres/m"),
    "max_tension": ("tether's greatest tension", "N"),
    "sliding_reserve": ("least reserve against sliding", ""),
    "tipping_reserve": ("least reserve against tipping", ""),
}


@dataclass(frozen=True, kw_only=True)
class RunMeasures:
    """What a bag shows of a run, in SI units. A measure that it cannot give is None, and left out of the JSON.

    Means are over the second half, as those of a walk are. A safe stop in that half leaves none.
    """

    problems: list[Problem]
    """What went wrong with the robot, and then with the recording."""
    duration: float
    speed: float | None = field(default=None, metadata=OPTIONAL)
    yaw_rate: float | None = field(default=None, metadata=OPTIONAL)
    stride_period: float | None = field(default=None, metadata=OPTIONAL)
    duty_factor: float | None = field(default=None, metadata=OPTIONAL)
    tracking_error: float | None = field(default=None, metadata=OPTIONAL)
    peak_pressure: float | None = field(default=None, metadata=OPTIONAL)
    min_margin: float | None = field(default=None, metadata=OPTIONAL)
    """The least true margin. Like the reserves, only a simulation's summary.json knows it."""
    min_monitor_margin: float | None = field(default=None, metadata=OPTIONAL)
    air: float | None = field(default=None, metadata=OPTIONAL)
    air_per_metre: float | None = field(default=None, metadata=OPTIONAL)
    max_tension: float | None = field(default=None, metadata=OPTIONAL)
    sliding_reserve: float | None = field(default=None, metadata=OPTIONAL)
    tipping_reserve: float | None = field(default=None, metadata=OPTIONAL)
    digest: Digest = field(repr=False, compare=False)

    def rows(self) -> Iterator[tuple[str, str, str, float]]:
        """Yield the key, the label, the unit and the value of each measure that it has."""
        units = {self.digest.heading(f"angle.{joint}").unit for joint in self.digest.errors}
        for key, (label, unit) in _LABELS.items():
            if (value := getattr(self, key)) is not None:
                yield key, label, units.pop() if key == "tracking_error" and len(units) == 1 else unit, value

    def facts(self) -> Iterator[Fact]:
        """Give the lines of the command's summary."""
        yield "bag", str(self.digest.run.bag.path)
        yield from ((label, f"{value:z.4g} {unit}") for _, label, unit, value in self.rows())


class _Summary(BaseModel):
    """A simulation leaves what it knew, and no sensor could, in the summary.json beside its bag."""

    problems: list[str]
    problem_codes: list[str | None] = []
    min_margin: float | None = None
    sliding_reserve: float | None = None
    tipping_reserve: float | None = None

    def coded_problems(self) -> list[Problem]:
        """An earlier release gave its problems no codes."""
        codes = iter(self.problem_codes)
        return [Problem(next(codes, None) or "recorded", text) for text in self.problems]


def measures_of(digest: Digest) -> dict[str, Any]:
    """Return the fields of its `RunMeasures`."""
    signals, summary, means = digest.signals, _summary(digest), _late_means(digest)
    duties = [contact.mean(digest.halfway) for contact in digest.contacts.values()]
    squares, count = sum(digest.errors.values(), np.zeros(2))
    peaks = [
        signal.outline().high.max() for column, signal in signals.items() if column.startswith("pressure.")
    ]
    numbers = {
        "duration": digest.last - digest.first,
        "stride_period": statistics.median_low(digest.stride_periods.elements())
        if digest.stride_periods
        else None,
        "tracking_error": math.sqrt(squares / count) if count else None,
        "peak_pressure": max(peaks, default=None),
        "min_monitor_margin": min(digest.least_margins.values(), default=None),
        "air": signals["air"].last - signals["air"].first if "air" in signals else None,
        "max_tension": signals["tension.greatest"].last if "tension.greatest" in signals else None,
        **(summary.model_dump(include=set(_LABELS)) if summary else {}),
    }
    if not (digest.events.stops and digest.last_inactive > digest.halfway):
        numbers |= {
            "speed": means.speed,
            "yaw_rate": means.yaw_rate,
            "air_per_metre": means.per_metre(means.air_rate),
        }
        numbers["duty_factor"] = statistics.fmean(duties) if duties else None
    found = summary.coded_problems() if summary else _stops(digest) or _gait_problems(digest, means)
    found += problems.low_margins(digest.least_margins, {}, "monitor's margin") + digest.run.problems()
    known = {
        key: float(value) for key, value in numbers.items() if value is not None and math.isfinite(value)
    }
    return {"problems": found, "digest": digest, **known}


def _summary(digest: Digest) -> _Summary | None:
    """Return a simulation's own verdict, which knows more than its bag, if the whole of that is reported."""
    if digest.run.is_simulated and digest.window == (0, math.inf):
        with suppress(OSError, ValidationError):  # There is none, or it is of a release without problems.
            return _Summary.model_validate_json(
                digest.run.bag.files[0].with_name("summary.json").read_bytes()
            )
    return None


def _late_means(digest: Digest) -> Means:
    """Return the means over the second half, with NaN for those that are not known."""
    air, span, air_rate = digest.signals.get("air"), digest.last - digest.halfway, math.nan
    if air and span:
        air_rate = (
            air.last - float(np.interp(digest.halfway, air.outline().time, air.outline().mean))
        ) / span
    velocity = (
        digest.late_mean("odom.vx", "doppler_log.x"),
        digest.late_mean("odom.vy"),
        digest.late_mean("odom.wz"),
    )
    return Means(*velocity, math.nan, air_rate)


def _stops(digest: Digest) -> list[Problem]:
    found, more = [problems.safe_stop(*stop) for stop in digest.events.stops], digest.events.unlisted_stops
    return found + (
        [Problem("safe_stop", f"It stopped it {more} more times; see them with --start.")] if more else []
    )


def _gait_problems(digest: Digest, means: Means) -> list[Problem]:
    """Judge the second half, if it had one command and an active gate throughout that."""
    halfway, span, tilt = digest.halfway, digest.last - digest.halfway, 0.0
    command = Velocity(*(_steady(digest, f"command.{part}") for part in ("vx", "wz", "vy")))
    if math.isnan(command.forward + command.turn) or digest.last_inactive > halfway - _SETTLING:
        return []
    if (made := digest.run.provenance) and made.resolved.get("gait", {}).get("drive") is not None:
        command = replace(command, forward=means.speed)  # A fixed drive takes no notice of the speed.
    for signal in filter(None, map(digest.signals.get, ("roll", "pitch"))):
        outline, level = signal.outline(), signal.mean(halfway)  # The seabed's slope is not known.
        tilt = np.maximum(outline.high - level, level - outline.low)[outline.time >= halfway].max(
            initial=tilt
        )
    path = Mileage._make([span, *(span * rate for rate in means), tilt])
    return problems.missed_command(means, command, path.heading) + problems.unsteady_gait(
        path, command, _USUAL_HEIGHT
    )


def _steady(digest: Digest, column: str) -> float:
    """Return a command that held from before halfway to the end, or else NaN."""
    if (command := digest.signals.get(column)) is None:
        return math.nan
    outline, since = command.outline(), digest.halfway - _SETTLING
    late = outline.time >= since
    silences = np.diff([since, *outline.time[late], digest.last])
    longest = max(_LONGEST_SILENCE, 3 * (digest.last - digest.first) / BINS)
    is_steady = late.any() and outline.low[late].min() == outline.high[late].max()
    return command.last if is_steady and silences.max() <= longest else math.nan
