"""What went wrong in a recorded run, and what a reader must know before trusting its figures."""

import numpy as np

from bathypod.devices.signals import Velocity
from bathypod.loop import problems as judge
from bathypod.loop.mileage import Means, Mileage
from bathypod.recording.report.digest import Digest
from bathypod.recording.report.series import BINS
from bathypod.recording.report.signals import Quantity

_USUAL_HEIGHT = 0.5
"""Metres. A bag does not say how tall its robot stands."""
_SETTLING, _LONGEST_SILENCE = 2.0, 1.0
"""Seconds."""


def problems(digest: Digest) -> list[str]:
    """Of the robot first, and then of the recording. A simulation's own verdict knows more than its bag."""
    run = digest.run
    found = list(digest.summary.problems) if digest.summary else _of_the_robot(digest)
    found += judge.low_margins(digest.least_margins, {}, "monitor's margin") + run.problems
    if run.bag.damage:
        found.append("The recording did not end properly, or lost a part. This is all that could be read.")
    found += [
        f"{count} of the messages on {topic} could not be read." for topic, count in run.unreadable.items()
    ]
    return found + ["It has too many signals, so the later ones are left out."] * digest.overflowed


def _of_the_robot(digest: Digest) -> list[str]:
    """Its gait is judged only if it had one command, and an active gate, throughout the second half."""
    if digest.stops:
        more = [f"It stopped it {digest.unlisted_stops} more times; see them with --start."]
        return [judge.safe_stop(*stop) for stop in digest.stops] + (more if digest.unlisted_stops else [])
    series, halfway = digest.series, digest.halfway
    speed, turn = (_steady_command(digest, quantity) for quantity in (Quantity.SPEED, Quantity.TURN))
    if speed is None or turn is None or digest.last_inactive > halfway - _SETTLING:
        return []
    made = Means(
        digest.late_mean(Quantity.SPEED, "measured", "log"),
        digest.late_mean(Quantity.SPEED, "sideways"),
        digest.late_mean(Quantity.TURN, "measured"),
        0.0,
        0.0,
    )
    span, across = digest.last - halfway, _steady_command(digest, Quantity.SPEED, "sideways command")
    command = Velocity(speed, turn, across or 0.0)
    path = Mileage(span, made.speed * span, made.sideways_speed * span, made.yaw_rate * span, 0, 0, 0)
    found: list[str] = [*judge.missed_command(made, command, path.heading)]
    if "sideways command" not in series[Quantity.SPEED]:
        found += judge.unsteady_gait(path, command, _USUAL_HEIGHT)
    for tilt in series[Quantity.TILT].values():
        outline, level = tilt.outline(), tilt.mean(halfway)
        swings = np.maximum(outline.high - level, level - outline.low)[outline.time >= halfway]
        if swayed := judge.rocking(swings.max(initial=0.0)):
            return found + swayed
    return found


def _steady_command(digest: Digest, quantity: Quantity, name: str = "command") -> float | None:
    if (command := digest.series[quantity].get(name)) is None:
        return None
    outline, since = command.outline(), digest.halfway - _SETTLING
    late = outline.time >= since
    silences = np.diff([since, *outline.time[late], digest.last])
    longest = max(_LONGEST_SILENCE, 3 * (digest.last - digest.first) / BINS)
    is_steady = late.any() and outline.low[late].min() == outline.high[late].max()
    return command.last if is_steady and silences.max() <= longest else None
