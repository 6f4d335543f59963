"""One robot's run in a bag: its topics, its clock, and the numbers in its messages."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from xml.etree import ElementTree

from bathypod.base.errors import InputError, suggest
from bathypod.base.problems import Problem
from bathypod.messages.topics import SENSORS_ON, TYPES, full_name, harmless
from bathypod.messages.writing import Message
from bathypod.recording import columns
from bathypod.recording.bag import Bag
from bathypod.recording.columns import LARGEST, Cells
from bathypod.recording.provenance import Provenance
from bathypod.recording.sensor_reader import SensorReader
from bathypod.recording.timeline import Timeline, skew_between, skew_within, stamp_of

JOINTS, JUMP = "joints", "jump"
"""A message's role is one of these, or else the name of one of our topics."""
NEWS = ("safety/state", "stability", "muscles/allocation", "/diagnostics", "gait")
"""These topics tell of events."""


class RecordedRun:
    def __init__(
        self, bag: Bag, namespace: str | None = None, joints: str | None = None, targets: str | None = None
    ) -> None:
        if namespace is None and joints and joints.endswith("/joint_states"):
            namespace = (
                joints.removesuffix("joint_states") if f"/{joints.lstrip('/')}" in bag.topics else None
            )
        self.bag, self.namespace = bag, bag.namespace(namespace)
        self.joints = JointTopics(bag, self.namespace, joints, targets)
        self.overflowed = False
        """Whether its reader has had to leave signals out."""
        self._unreadable, self._problems = Counter[str](), list[Problem]()
        self.provenance: Provenance | None = None
        try:
            self.provenance = bag.provenance(self.namespace)
        except InputError as error:
            self._problems.append(Problem("unknown_robot", f"The robot is unknown: {error}."))
        joint_topics = [self.joints.measured, self.joints.targets, *self.joints.others]
        self._roles = {topic: JOINTS for topic in joint_topics if topic} | self._found(*columns.TOPICS)
        if not self._roles:
            held = ", ".join(list(bag.topics)[:12])
            raise InputError(f"{bag.path}: it has no JointState and none of Bathypod's topics, only {held}")
        self._leader = next(iter(self._roles))
        self._roles |= self._found(*NEWS)
        self.roles = set(self._roles.values())
        self.is_simulated = bool(self.provenance and self.provenance.lockstep)
        self._unstamped = set() if self.is_simulated else self._on_other_clocks()
        urdf, prefix = self._urdf(), f"{harmless(self.namespace)}/".lstrip("/")
        self.slides = {joint.get("name"): joint.get("type") == "prismatic" for joint in urdf.findall("joint")}
        """Whether each joint in the bag's URDF slides."""
        self._sensors = SensorReader(bag, prefix, urdf, self._problems)

    def messages(self, *roles: str) -> Iterator[tuple[float, str, str, Message]]:
        """Yield the time, role and topic of each, or of those in some roles. A jump comes as its seconds."""
        bag, leader = self.bag, self.bag.topics[self._leader]
        first, last = (self._stamp(self._leader, bag.decode(raw)) for raw in (leader.first, leader.last))
        timeline = Timeline(bag.start, (leader.first[1], first), last)
        self._unreadable.clear()
        wanted = {topic for topic, role in self._roles.items() if role in roles or not roles}
        for raw in bag.read({self._leader, *wanted}):
            topic, recorded = raw[0].name, raw[1]
            if (message := bag.decode(raw)) is None:
                self._unreadable[topic] += 1
                continue
            stamp = self._stamp(topic, message)
            if topic == self._leader and (jump := timeline.lead(recorded, stamp)):
                yield timeline.place(recorded, stamp), JUMP, topic, jump
            yield timeline.place(recorded, stamp), self._roles[topic], topic, message

    def cells_of(self, role: str, topic: str, message: Message) -> Iterator[Cells]:
        """Yield the numbers in one of its `messages`."""
        if role == JOINTS:
            yield from self.joints.cells_of(topic, message)
        elif role in SENSORS_ON:
            yield from self._sensors.cells_of(role, message)
        elif role == "odom":  # It is the best that is known, and only an estimate if it has a covariance.
            yield from () if "odom/truth" in self.roles else columns.cells_of("odom/truth", message)
            yield from columns.cells_of("odom/estimate", message) if message.twist.covariance.any() else ()
        else:
            yield from columns.cells_of(role, message)

    def activation(self) -> float | None:
        """Return when its safety gate first passed requests on."""
        found = self.messages("safety/state") if "safety/state" in self.roles else ()
        return next(
            (time for time, role, _, news in found if role == "safety/state" and news.state == "active"), None
        )

    def problems(self) -> list[Problem]:
        """Say what is wrong with the recording, once it has been read."""
        damage = [f"{what}." for what in self.bag.damage]
        if damage:
            damage.append(
                "The recording did not end properly, or lost a part. This is all that could be read."
            )
        found = [Problem("damaged_bag", text) for text in damage] + self._problems
        for topic, count in self._unreadable.items():
            found.append(
                Problem("unreadable_messages", f"{count} of the messages on {topic} could not be read.")
            )
        if self.overflowed:
            found.append(
                Problem("too_many_signals", "It has too many signals, so the later ones are left out.")
            )
        return found

    def _stamp(self, topic: str, message: Message) -> int:
        return 0 if topic in self._unstamped else stamp_of(message)

    def _on_other_clocks(self) -> set[str]:
        """Return the topics whose stamps would put them out of step, and make a problem of each."""
        bag, placed = self.bag, "so its messages are placed by when they were recorded."
        if skew := skew_within((raw[1], stamp_of(bag.decode(raw))) for raw in bag.read({self._leader})):
            text = f"The stamps of {self._leader} come from clocks {skew:.3g} s apart, {placed}"
            self._problems.append(Problem("clock_skew", text))
            return set(self._roles)

        def leads(topic: str) -> tuple[int, int]:
            ends = bag.topics[topic].first, bag.topics[topic].last
            first, last = (stamp_of(bag.decode(raw)) - raw[1] for raw in ends)
            return first, last

        # A finding has the stamp of what it judged, and a latched message may be old.
        streams = [t for t, role in self._roles.items() if role not in NEWS and bag.topics[t].count > 2]
        skews = {
            topic: skew for topic in streams if (skew := skew_between(leads(self._leader), leads(topic)))
        }
        for topic, skew in skews.items():
            text = f"The stamps of {topic} are {skew:+.3g} s from those of {self._leader}, {placed}"
            self._problems.append(Problem("clock_skew", text))
        return set(skews)

    def _urdf(self) -> ElementTree.Element:
        """Return the bag's description of its robot, or an empty one."""
        text = self.bag.text(self.namespace, "robot_description") or (
            self.provenance and self.provenance.urdf
        )
        with suppress(ElementTree.ParseError):
            return ElementTree.fromstring(text or "")
        return ElementTree.Element("robot")

    def _found(self, *topics: str) -> dict[str, str]:
        return {
            survey.topic.name: topic for topic in topics if (survey := self.bag.find(self.namespace, topic))
        }


_LIKE_A_TARGET = re.compile("target|command|cmd|desired|reference|setpoint|goal", re.IGNORECASE)


class JointTopics:
    """Tells which of a bag's JointState topics are measurements, which are targets, and what their joints are."""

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
            full_name(namespace, "joint_targets"), orders, orders if len(orders) == 1 else []
        )
        self.others = [topic for topic in free if topic not in (self.measured, self.targets)]
        self.names = self._first_names(self.measured) or self._first_names(self.targets)
        """Unnamed joints take these by index, if they are as many. A compared run may supply them."""
        self.unnamed: set[str] = set()
        self._latest_targets: dict[str, float] = {}

    def cells_of(self, topic: str, message: Message) -> list[Cells]:
        """Return the numbers in a JointState. An error is from the last target that came before it."""
        names = self.names_in(topic, message)
        positions = zip(names, message.position.tolist(), strict=False)
        if topic == self.measured:
            errors = [angle - self._latest_targets.get(name, math.nan) for name, angle in positions]
            measured = [
                (each.column, names, getattr(message, each.path)) for each in SENSORS_ON["joint_states"]
            ]
            return [*measured, ("tracking_error.{}", names, errors if self._latest_targets else [])]
        if topic == self.targets:
            self._latest_targets |= {name: target for name, target in positions if abs(target) < LARGEST}
            return [("target.{}", names, message.position)]
        return [("other_angle.{}", [f"{name} in {topic}" for name in names], message.position)]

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
