"""Which of a bag's JointState topics are the measurements and which the targets, and what their joints are called."""

import re
from collections.abc import Sequence

from bathypod.errors import InputError, suggest
from bathypod.recording.bag import Bag
from bathypod.recording.messages import Message
from bathypod.recording.topics import TYPES, full_name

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
