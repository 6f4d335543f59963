"""One robot's run in a bag: its topics, its clock, and what it says of itself."""

from collections.abc import Iterator

from bathypod.errors import InputError
from bathypod.recording.bag import Bag
from bathypod.recording.messages import Message
from bathypod.recording.provenance import Provenance
from bathypod.recording.report import events
from bathypod.recording.report.joint_topics import JointTopics
from bathypod.recording.report.signals import READERS
from bathypod.recording.report.timeline import Timeline, stamp_of

JOINTS, JUMP = "joints", "jump"
"""Roles, besides the names of our topics."""


class Run:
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

    @property
    def has_gate(self) -> bool:
        return "safety/state" in self._roles.values()

    def messages(self, *roles: str) -> Iterator[tuple[float, str, str, Message]]:
        """The time, role and topic of each, or of those in some roles. A jump of the clock comes as its seconds."""
        bag, leader = self.bag, self.bag.topics[self._leader]
        first, last = (stamp_of(bag.decode(raw)) for raw in (leader.first, leader.last))
        timeline = Timeline(bag.start, (leader.first[1], first), last)
        self.unreadable.clear()
        for raw in bag.read(
            {self._leader} | {t for t, role in self._roles.items() if role in roles or not roles}
        ):
            topic, recorded = raw[0].name, raw[1]
            if (message := bag.decode(raw)) is None:
                self.unreadable[topic] = self.unreadable.get(topic, 0) + 1
                continue
            stamp = stamp_of(message)
            if topic == self._leader and (jump := timeline.lead(recorded, stamp)):
                yield timeline.place(recorded, stamp), JUMP, topic, jump
            yield timeline.place(recorded, stamp), self._roles[topic], topic, message

    def activation(self) -> float | None:
        """When its safety gate first passed requests on."""
        found = self.messages("safety/state") if self.has_gate else ()
        return next(
            (time for time, role, _, news in found if role == "safety/state" and news.state == "active"), None
        )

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
