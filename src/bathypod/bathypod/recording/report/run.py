"""One robot's run in a bag: its topics, its clock, and what it says of itself."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from xml.etree import ElementTree

from pydantic import BaseModel, ValidationError

from bathypod.base.errors import InputError, suggest
from bathypod.messages.topics import TYPES, full_name
from bathypod.messages.writing import Message
from bathypod.recording.bag import Bag
from bathypod.recording.provenance import Provenance
from bathypod.recording.report import events
from bathypod.recording.report.root_imu import RootImu
from bathypod.recording.report.signals import READERS, Quantity

JOINTS, JUMP = "joints", "jump"
"""Roles, besides the names of our topics."""


class Summary(BaseModel):
    """What a simulation knew and no sensor could, from the summary.json that it leaves in its bag's folder."""

    problems: list[str]
    min_margin: float | None = None
    sliding_reserve: float | None = None
    tipping_reserve: float | None = None


class RecordedRun:
    def __init__(
        self, bag: Bag, namespace: str | None = None, joints: str | None = None, targets: str | None = None
    ) -> None:
        self.bag, self.namespace = bag, self._namespace(bag, namespace, joints)
        self.joints = JointTopics(bag, self.namespace, joints, targets)
        self.unreadable: dict[str, int] = {}
        """How many messages did not fit their type, by topic."""
        self.problems = [f"{what}." for what in bag.damage]
        self.provenance: Provenance | None = None
        try:
            self.provenance = bag.provenance(self.namespace)
        except InputError as error:
            self.problems.append(f"The robot is unknown: {error}.")
        joint_topics = [self.joints.measured, self.joints.targets, *self.joints.others]
        self._roles = {topic: JOINTS for topic in joint_topics if topic}
        self._roles |= self._found(*READERS)
        if not self._roles:
            held = ", ".join(list(bag.topics)[:12])
            raise InputError(f"{bag.path}: it has no JointState and none of Bathypod's topics, only {held}")
        self._leader = next(iter(self._roles))
        self._roles |= self._found(*events.TOPICS)
        self._unstamped = set() if self.provenance and self.provenance.lockstep else self._on_other_clocks()
        self._slides = self._joint_kinds()
        self._imu = RootImu(bag, self.namespace, self.problems)

    def unit(self, quantity: Quantity, *joints: str) -> str:
        """Of these joints together. It names both units, unless the bag's URDF says that all turn or all slide."""
        kinds = {self._slides.get(joint.partition(" in /")[0]) for joint in joints}
        if " or " in quantity.unit and kinds in ({True}, {False}):
            return quantity.unit.split(" or ")[True in kinds]
        return quantity.unit

    @property
    def has_gate(self) -> bool:
        return "safety/state" in self._roles.values()

    def messages(self, *roles: str, raw_imu: bool = False) -> Iterator[tuple[float, str, str, Message]]:
        """The time, role and topic of each, or of those in some roles. A jump of the clock comes as its seconds.

        With `raw_imu`, the IMU's orientation stays the sensor's own.
        """
        bag, leader = self.bag, self.bag.topics[self._leader]
        first, last = (self._stamp(self._leader, bag.decode(raw)) for raw in (leader.first, leader.last))
        timeline = Timeline(bag.start, (leader.first[1], first), last)
        self.unreadable.clear()
        for raw in bag.read(
            {self._leader} | {t for t, role in self._roles.items() if role in roles or not roles}
        ):
            topic, recorded = raw[0].name, raw[1]
            if (message := bag.decode(raw)) is None:
                self.unreadable[topic] = self.unreadable.get(topic, 0) + 1
                continue
            if self._roles[topic] == "imu/data" and not raw_imu:
                self._imu.turn(message)
            stamp = self._stamp(topic, message)
            if topic == self._leader and (jump := timeline.lead(recorded, stamp)):
                yield timeline.place(recorded, stamp), JUMP, topic, jump
            yield timeline.place(recorded, stamp), self._roles[topic], topic, message

    def summary(self) -> Summary | None:
        if self.provenance and self.provenance.lockstep:
            with suppress(OSError, ValidationError):  # There is none, or it is of a release without problems.
                return Summary.model_validate_json((self.bag.files[0].parent / "summary.json").read_bytes())
        return None

    def activation(self) -> float | None:
        """When its safety gate first passed requests on."""
        found = self.messages("safety/state") if self.has_gate else ()
        return next(
            (time for time, role, _, news in found if role == "safety/state" and news.state == "active"), None
        )

    def _stamp(self, topic: str, message: Message) -> int:
        return 0 if topic in self._unstamped else stamp_of(message)

    def _on_other_clocks(self) -> set[str]:
        """The topics whose stamps would put them out of step. Each is named under `problems`."""
        bag, placed = self.bag, "so its messages are placed by when they were recorded."
        if skew := skew_within((raw[1], stamp_of(bag.decode(raw))) for raw in bag.read({self._leader})):
            self.problems.append(
                f"The stamps of {self._leader} come from clocks {skew:.3g} s apart, {placed}"
            )
            return set(self._roles)

        def leads(topic: str) -> tuple[int, int]:
            ends = bag.topics[topic].first, bag.topics[topic].last
            first, last = (stamp_of(bag.decode(raw)) - raw[1] for raw in ends)
            return first, last

        # A finding has the stamp of what it judged, and a latched message may be old.
        streams = [
            t for t, role in self._roles.items() if role not in events.TOPICS and bag.topics[t].count > 2
        ]
        skews = {
            topic: skew for topic in streams if (skew := skew_between(leads(self._leader), leads(topic)))
        }
        self.problems += [
            f"The stamps of {topic} are {skew:+.3g} s from those of {self._leader}, {placed}"
            for topic, skew in skews.items()
        ]
        return set(skews)

    def _joint_kinds(self) -> dict[str, bool]:
        """Whether each joint slides."""
        urdf = self.bag.text(self.namespace, "robot_description") or (
            self.provenance and self.provenance.urdf
        )
        with suppress(ElementTree.ParseError):
            joints = ElementTree.fromstring(urdf or "").findall("joint")
            return {joint.get("name", ""): joint.get("type") == "prismatic" for joint in joints}
        return {}

    def _found(self, *topics: str) -> dict[str, str]:
        return {
            survey.topic.name: topic for topic in topics if (survey := self.bag.find(self.namespace, topic))
        }

    @staticmethod
    def _namespace(bag: Bag, chosen: str | None, joints: str | None) -> str:
        if (
            chosen is None
            and joints
            and f"/{joints.lstrip('/')}" in bag.topics
            and joints.endswith("/joint_states")
        ):
            chosen = joints.removesuffix("joint_states")
        return bag.namespace(chosen)


_SECOND = 10**9
_SAME_CLOCK = 2 * _SECOND
_LONGEST_LEAP = 60 * _SECOND
_LEAST_SKEW = _SECOND // 10


def stamp_of(message: Message) -> int:
    """In nanoseconds, and zero if it has none."""
    header = getattr(message, "header", None)
    return header.stamp.sec * _SECOND + header.stamp.nanosec if header else 0


def skew_within(messages: Iterable[tuple[int, int]]) -> float:
    """The seconds by which one topic's stamps leap away and back, as when two boards send it; else zero.

    Each message is when it was recorded, and its stamp.
    """
    previous, last_leap, went_back = None, 0, False
    for recorded, stamp in messages:
        if not stamp:
            continue
        if previous and abs(leap := stamp - previous[1] - (recorded - previous[0])) > _LEAST_SKEW:
            goes_back = stamp < previous[1]
            if goes_back != went_back and abs(leap + last_leap) < abs(leap) / 4:
                return abs(leap) / _SECOND
            last_leap, went_back = leap, goes_back
        previous = recorded, stamp
    return 0.0


def skew_between(ours: tuple[int, int], theirs: tuple[int, int]) -> float:
    """The seconds by which another topic's clock is steadily ahead; else zero.

    Each topic gives the lead of its stamps over the recorder's time, at its first message and at its last.
    """
    first, last = theirs[0] - ours[0], theirs[1] - ours[1]
    return first / _SECOND if abs(first - last) < _LEAST_SKEW < abs(first) < _SAME_CLOCK else 0.0


class Timeline:
    """The clock is that of one leading topic's stamps, since a simulation's time is not the recorder's.

    A message with no stamp, or with one from another clock, is placed by when it was recorded.
    """

    def __init__(self, bag_start: int, first: tuple[int, int], last_stamp: int) -> None:
        """`first` is when the leading topic's first message was recorded, and its stamp."""
        self._recorded, stamp = first
        self._stamped = stamp != last_stamp
        self._stamp = stamp if self._stamped else self._recorded
        from_zero = self._stamped and 0 <= stamp < _SECOND
        self._origin = 0 if from_zero else self._stamp - (self._recorded - bag_start)

    def lead(self, recorded: int, stamp: int) -> float:
        """Follow a message of the leading topic. Returns the seconds by which its clock jumped; time runs on."""
        if not self._stamped or (not stamp and self._stamp > _SECOND):
            return 0.0
        step, elapsed = stamp - self._stamp, max(recorded - self._recorded, 0)
        jump = step - elapsed if step < -_SECOND // 2 or step > elapsed + _LONGEST_LEAP else 0
        self._origin += jump
        self._recorded, self._stamp = recorded, stamp
        return jump / _SECOND

    def place(self, recorded: int, stamp: int) -> float:
        expected = self._stamp + recorded - self._recorded
        trusted = self._stamped and abs(stamp - expected) < _SAME_CLOCK and (stamp or not self._stamp)
        return ((stamp if trusted else expected) - self._origin) / _SECOND


_LIKE_A_TARGET = re.compile("target|command|cmd|desired|reference|setpoint|goal", re.IGNORECASE)


class JointTopics:
    def __init__(
        self, bag: Bag, namespace: str, measured: str | None = None, targets: str | None = None
    ) -> None:
        """A topic that is not given is ours if the bag has that, and otherwise is judged by its name."""
        self._bag = bag
        surveys = sorted(bag.topics.values(), key=lambda survey: -survey.count)
        self._all = [survey.topic.name for survey in surveys if survey.topic.type == TYPES["joint_states"]]
        measured, targets = self._checked(measured), self._checked(targets)
        free = [topic for topic in self._all if topic not in (measured, targets)]
        if bag.find(namespace, "provenance"):
            free = [
                topic
                for topic in free
                if topic in (full_name(namespace, t) for t in ("joint_states", "joint_targets"))
            ]
        orders = [topic for topic in free if _LIKE_A_TARGET.search(topic)]
        states = [topic for topic in free if topic not in orders]
        self.measured = measured or _preferred(full_name(namespace, "joint_states"), states, states)
        self.targets = targets or _preferred(
            full_name(namespace, "joint_targets"), orders, orders * (len(orders) == 1)
        )
        self.others = [topic for topic in free if topic not in (self.measured, self.targets)]
        self.names = self._first_names(self.measured) or self._first_names(self.targets)
        """Those that unnamed joints take, by index, if they are as many. A compared run may supply them."""
        self.unnamed: set[str] = set()

    def names_in(self, topic: str, message: Message) -> Sequence[str]:
        if any(message.name):
            return message.name
        count = max(len(message.position), len(message.velocity), len(message.effort))
        if count:
            self.unnamed.add(topic)
        if count == len(self.names) and topic not in self.others:
            return self.names
        return [f"joint {index}" for index in range(count)]

    def notes(self) -> list[str]:
        notes = [f"The joints are those of {self.measured}."] if self.measured else []
        notes += [f"Their targets are those of {self.targets}."] if self.targets else []
        return notes + [
            f"{topic} names no joints, so they are matched by index." for topic in sorted(self.unnamed)
        ]

    def _checked(self, topic: str | None) -> str | None:
        if topic is not None and (topic := "/" + topic.lstrip("/")) not in self._all:
            raise InputError(
                f"{self._bag.path}: it has no JointState topic {topic}; {suggest(topic, self._all)}"
            )
        return topic

    def _first_names(self, topic: str | None) -> list[str]:
        message = self._bag.decode(self._bag.topics[topic].first) if topic else None
        return list(message.name) if message and any(message.name) else []


def _preferred(ours: str, candidates: Sequence[str], fallbacks: Sequence[str]) -> str | None:
    return ours if ours in candidates else next(iter(fallbacks), None)
