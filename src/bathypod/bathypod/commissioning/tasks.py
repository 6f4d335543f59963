"""What commissioning asks of the person beside the rig."""

from dataclasses import dataclass
from typing import Literal, Protocol

from bathypod.base.records import Array, Mask

ARM, HISS, NOTHING, YES, NO = "arm", "hiss", "nothing", "yes", "no"
"""The answers that are not a channel's name."""


@dataclass(frozen=True)
class Task:
    """A person reads its `sentence`. A program goes by its `kind`, and by the field that each kind takes."""

    kind: Literal["arm", "shut", "open", "hold", "tilt", "isolate", "watch", "gauge", "over"]
    sentence: str
    answers: tuple[str, ...] = ("",)
    """What may be answered. The empty answer says that it is done."""
    joints: Mask | None = None
    """To `hold` these, and to let the others go."""
    angles: Array | None = None
    """To `hold` the joints at these angles, and not just where they are."""
    pitch: float = 0.0
    """To `tilt` the whole robot to this pitch."""
    index: int = 0
    """To `watch` this valve, or else the sensor whose channel is meant, as the plant numbers them."""
    pressure: float = 0.0
    """What a `gauge` should read, within a tenth. `over` asks whether a gauge reads more than this."""


class Operator(Protocol):
    """Neither method may block, since the rig is watched while the operator works."""

    def begin(self, task: Task) -> None:
        """Take on a task, in place of any other."""

    def answer(self) -> str | None:
        """Return one of the task's `answers`, or None until it is done. This is asked at every tick."""
