"""All that a page shows of one run, gathered in one pass."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from bathypod.base.errors import InputError
from bathypod.messages.writing import Message
from bathypod.recording.report import events
from bathypod.recording.report.events import Event, Events
from bathypod.recording.report.run import JOINTS, JUMP, RecordedRun
from bathypod.recording.report.series import ThinnedSeries
from bathypod.recording.report.signals import READERS, Quantity
from bathypod.recording.report.table import SampleTable

_CONTACT_SHARE = 0.02
_SHORTEST_SWING, _LONGEST_STRIDE = 0.08, 20.0


@dataclass(slots=True)
class TrackingError:
    squares: float = 0.0
    count: int = 0
    largest: float = 0.0

    def add(self, error: float) -> None:
        self.squares += error * error
        self.count += 1
        self.largest = max(self.largest, abs(error))

    @property
    def rms(self) -> float:
        return math.sqrt(self.squares / self.count)


@dataclass(slots=True)
class Strides:
    """A foot is down while it bears over 2 % of the greatest force so far. A short bounce is no step."""

    periods: Counter[float] = field(default_factory=Counter)
    _greatest: float = 0.0
    _last_down: dict[str, float] = field(default_factory=dict)
    _landed: dict[str, float] = field(default_factory=dict)
    _lifted: set[str] = field(default_factory=set)

    def is_down(self, time: float, foot: str, force: float) -> bool:
        self._greatest = max(self._greatest, force)
        if force <= _CONTACT_SHARE * self._greatest:
            self._lifted.add(foot)
            return False
        if foot in self._lifted and time - self._last_down.get(foot, math.inf) >= _SHORTEST_SWING:
            if 0 < (period := time - self._landed.get(foot, -math.inf)) < _LONGEST_STRIDE:
                self.periods[round(period, 2)] += 1
            self._landed[foot] = time
        self._lifted.discard(foot)
        self._last_down[foot] = time
        return True

    @property
    def median_period(self) -> float:
        passed = 0
        for period, count in sorted(self.periods.items()):
            if (passed := passed + count) >= self.periods.total() / 2:
                return period
        return math.nan


MOST_SIGNALS = 2000
LONGEST_COMPARED = 300.0
"""Seconds."""
_COMPARED = {
    Quantity.ANGLE,
    Quantity.TARGET,
    Quantity.EFFORT,
    Quantity.PRESSURE,
    Quantity.FOOT_FORCE,
    Quantity.SPEED,
    Quantity.TURN,
    Quantity.TILT,
    Quantity.TIP,
}
_LARGEST = 1e150
"""Drivers mark a missing value with NaN, infinity or the largest float."""
_GAP = 1.0
_MOST_STOPS = 100
_LATEST_MESSAGE = 5.0


class Digest:
    """Errors and least margins count only while the safety gate is active, where there is one."""

    def __init__(
        self,
        run: RecordedRun,
        start: float = 0.0,
        end: float = math.inf,
        shift: float = 0.0,
        keeps: bool = False,
    ) -> None:
        """`shift` is added to the run's times, before they are set against `start` and `end`.

        One that is to be compared `keeps` the first minutes of some signals whole.
        """
        self.run, self.shift, self._window = run, shift, (start, end)
        self.first, self.last = math.inf, -math.inf
        self.series: dict[Quantity, dict[str, ThinnedSeries]] = {quantity: {} for quantity in Quantity}
        self.contacts: dict[str, ThinnedSeries] = defaultdict(lambda: ThinnedSeries(start))
        self.errors: dict[str, TrackingError] = defaultdict(TrackingError)
        self.least_margins: dict[str, float] = {}
        self.strides, self.events = Strides(), Events()
        self.overflowed, self._keeps = False, keeps
        self.samples: dict[tuple[Quantity, str], tuple[array[float], array[float]]] = {}
        self.tether: list[tuple[float, float]] = []
        """Its x and y, as it last lay."""
        self.summary = run.summary() if self._window == (0, math.inf) else None
        self.stops: list[tuple[float, str]] = []
        """When the safety gate stopped the robot, and why."""
        self.unlisted_stops, self._gate = 0, ("", "")
        self.last_inactive = -math.inf
        self._table: SampleTable | None = None
        self._targets: dict[str, float] = {}
        self._active, self._measured_at = not run.has_gate, math.inf

    @property
    def halfway(self) -> float:
        return (self.first + self.last) / 2

    def late_mean(self, quantity: Quantity, *names: str) -> float:
        """Over the second half, of the first of these signals that it has. NaN if it has none."""
        known = self.series[quantity]
        return next((known[name].mean(self.halfway) for name in names if name in known), math.nan)

    def read(
        self, table: SampleTable | None = None, progress: Callable[[float], None] = lambda _: None
    ) -> "Digest":
        self._table, (start, end) = table, self._window
        for count, (own_time, role, topic, message) in enumerate(self.run.messages()):
            time = own_time + self.shift
            if count % 1000 == 0:
                progress(own_time)
            if role == "safety/state":
                self._active = message.state == "active"
            if time > end + _LATEST_MESSAGE:
                break
            if start <= time <= end or (start == 0 and time < 0 and not self.shift):
                self._take(time, role, topic, message)
        if not any(self.series.values()):
            where = f" from {start:g} to {end:g} s" if (start, end) != (0, math.inf) else ""
            raise InputError(f"{self.run.bag.path}: it holds no measurements{where}")
        return self

    def _take(self, time: float, role: str, topic: str, message: Message) -> None:
        if not self._active:
            self.last_inactive = time
        if role == "safety/state":
            self._take_state(time, message)
        if role == JOINTS:
            self._take_joints(time, topic, message)
        elif role == JUMP:
            self.events.add(JUMP, Event(time, topic, f"its clock jumps by {message:+.6g} s"))
        elif role in READERS:
            for quantity, samples in READERS[role](message):
                self._measure(time, quantity, self._add(time, quantity, samples))
        if role == "sea":
            self.tether = [(point.x, point.y) for point in message.tether if math.isfinite(point.x + point.y)]
        if role in events.TOPICS and (self._active or role != "muscles/allocation"):
            self.events.watch(role, time, message)

    def _take_state(self, time: float, message: Message) -> None:
        """A fault is repeated until it is reset. Only a new gate goes from active to rest without lying down."""
        (state, fault), self._gate = self._gate, (message.state, message.fault)
        restarted = state == "active" and message.state in ("waiting", "disarmed")
        cause = message.fault if message.fault != fault else ""
        if (cause or restarted) and len(self.stops) < _MOST_STOPS:
            self.stops.append((time, cause or "the gate itself ended, and was started again"))
        elif cause or restarted:
            self.unlisted_stops += 1

    def _take_joints(self, time: float, topic: str, message: Message) -> None:
        joints = self.run.joints
        names = joints.names_in(topic, message)
        positions = zip(names, message.position.tolist(), strict=False)
        if topic == joints.targets:
            self._targets.update(self._add(time, Quantity.TARGET, positions))
        elif topic != joints.measured:
            self._add(time, Quantity.OTHER, ((f"{name} in {topic}", value) for name, value in positions))
        else:
            for name, angle in self._add(time, Quantity.ANGLE, positions):
                if self._active and name in self._targets:
                    self.errors[name].add(angle - self._targets[name])
            self._add(time, Quantity.RATE, zip(names, message.velocity.tolist(), strict=False))
            self._add(time, Quantity.EFFORT, zip(names, message.effort.tolist(), strict=False))
            if time - self._measured_at > _GAP:
                silence = f"is silent for {time - self._measured_at:.3g} s"
                self.events.add(JOINTS, Event(self._measured_at, topic, silence))
            self._measured_at = time

    def _measure(self, time: float, quantity: Quantity, samples: list[tuple[str, float]]) -> None:
        if quantity is Quantity.FOOT_FORCE:
            for foot, force in samples:
                self.contacts[foot].add(time, self.strides.is_down(time, foot, force))
        elif quantity is Quantity.MARGIN and self._active:
            for chain, margin in samples:
                self.least_margins[chain] = min(margin, self.least_margins.get(chain, math.inf))

    def _add(
        self, time: float, quantity: Quantity, samples: Iterable[tuple[str, float]]
    ) -> list[tuple[str, float]]:
        """Returns those that it took."""
        known, taken = self.series[quantity], []
        for name, value in samples:
            if not -_LARGEST < value < _LARGEST:
                continue
            if name not in known:
                if sum(map(len, self.series.values())) >= MOST_SIGNALS:
                    self.overflowed = True
                    continue
                known[name] = ThinnedSeries(self._window[0])
            known[name].add(time, value)
            taken.append((name, value))
            if (
                self._keeps
                and quantity in _COMPARED
                and "command" not in name
                and time < self.first + LONGEST_COMPARED
            ):
                times, values = self.samples.setdefault((quantity, name), (array("d"), array("d")))
                times.append(time)
                values.append(value)
            if self._table:
                self._table.add(time, quantity, name, value)
        if taken:
            self.first, self.last = min(self.first, time), max(self.last, time)
        return taken
