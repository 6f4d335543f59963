"""What the nodes would publish, for each tick of a loop in this process."""

import math
from typing import Any

from bathypod.control.monitor import Level
from bathypod.loop.control_loop import Tick
from bathypod.recording import messages
from bathypod.recording.control_messages import (
    AllocationMessages,
    mount_frame,
    stability_message,
    tip_messages,
)
from bathypod.recording.link_frames import LinkFrames
from bathypod.recording.messages import Kinds, Message, Outbox
from bathypod.recording.provenance import provenance_of
from bathypod.robot.description import Robot
from bathypod.settings.bellows import BASE_FRAME, CHANNELS
from bathypod.signals import Commands, Velocity
from bathypod.sim.simulator import Simulator

_FRAME_PERIOD = 0.02
_CMD_VEL_PERIOD = 0.1
_STATUS_PERIOD = 1.0


class TickMessages:
    def __init__(self, kinds: Kinds, robot: Robot, command: Velocity) -> None:
        self._kinds, self._robot = kinds, robot
        self._twist = kinds.Twist(
            linear=kinds.Vector3(x=command.forward), angular=kinds.Vector3(z=command.turn)
        )
        self._frames, self._allocations = LinkFrames(kinds, robot.skeleton), AllocationMessages(kinds)
        self._sent: dict[str, tuple[object, float]] = {}
        self._time = 0.0

    def opening(self) -> Outbox:
        """What is published once."""
        kinds, settings, skeleton = self._kinds, self._robot.settings, self._robot.skeleton
        fixed = self._frames.fixed()
        if settings.bellows and BASE_FRAME not in skeleton.links:
            link = settings.bellows.mount.link or skeleton.root_link
            fixed.append(mount_frame(kinds, "", link, settings.bellows))
        return [
            ("provenance", kinds.String(data=provenance_of(settings, lockstep=True).model_dump_json())),
            ("robot_description", kinds.String(data=skeleton.urdf)),
            ("/tf_static", kinds.TFMessage(transforms=fixed)),
        ]

    def of(self, tick: Tick, simulator: Simulator) -> Outbox:
        kinds, robot, self._time = self._kinds, self._robot, tick.sensors.time
        stamp = messages.stamp_at(kinds, self._time)
        out = messages.sensor_messages(kinds, robot, "", stamp, tick.sensors)
        out += messages.truth_messages(kinds, robot, "", stamp, simulator.root)
        if self._due("frames", None, _FRAME_PERIOD):
            out.append(
                ("/tf", kinds.TFMessage(transforms=self._frames.moving(stamp, tick.sensors.positions)))
            )
        if self._due("cmd_vel", None, _CMD_VEL_PERIOD):
            out.append(("cmd_vel", self._twist))
        out += self._orders(stamp, tick.requests, "joint_targets", "pressure_requests")
        out += self._orders(stamp, tick.commands, "joint_commands", "pressure_commands")
        if tick.allocation and (message := self._allocations.due(stamp, self._time, tick.allocation)):
            out.append(("muscles/allocation", message))
        if tick.stability:
            out.append(("stability", stability_message(kinds, stamp, tick.stability)))
        if tick.tip and tick.tip.tip and not tick.tip.stale:
            out += tip_messages(kinds, "", stamp, tick.tip.tip)
        return out + self._statuses(stamp, tick)

    def _orders(self, stamp: Message, orders: Commands, joint_topic: str, suffix: str) -> Outbox:
        kinds, robot, out = self._kinds, self._robot, []
        if orders.positions is not None and (joint_topic == "joint_targets" or robot.settings.motors):
            out.append(
                (
                    joint_topic,
                    messages.joint_state(kinds, stamp, robot.joint_names, position=orders.positions),
                )
            )
        for part, names, pascals in (
            ("muscles", robot.muscles.channel_names, orders.muscle_pressures),
            ("bellows", CHANNELS, orders.bellows_pressures),
        ):
            if pascals is not None:
                out.append(
                    (f"{part}/{suffix}", messages.pressures(kinds, kinds.Header(stamp=stamp), names, pascals))
                )
        return out

    def _statuses(self, stamp: Message, tick: Tick) -> Outbox:
        kinds, state, out = self._kinds, str(tick.state), []

        def diagnose(level: Level, name: str, text: str, **values: Any) -> None:
            robot = self._robot.settings.source.stem
            out.append(
                ("/diagnostics", messages.diagnostic(kinds, stamp, bytes([level]), name, text, robot, values))
            )

        if self._due("gate", (state, tick.fault)):
            header = kinds.Header(stamp=stamp)
            out.append(
                ("safety/state", kinds.SafetyState(header=header, state=state, fault=tick.fault or ""))
            )
            text = f"{state}: {tick.fault}" if tick.fault else state
            diagnose(Level.ERROR if tick.fault else Level.OK, "/safety_gate", text)
        for status in tick.stability or ():
            if self._due(name := f"/stability_monitor: {status.chain.name}", (status.level, status.verdict)):
                margin = status.assessment.margin if status.assessment else math.nan
                diagnose(status.level, name, status.message, verdict=status.verdict, margin=margin)
        return out

    def _due(self, what: str, news: object, period: float = _STATUS_PERIOD) -> bool:
        """On a change, and otherwise once in a period."""
        last, time = self._sent.get(what, (None, -math.inf))
        if news == last and self._time - time < period - 1e-6:
            return False
        self._sent[what] = news, self._time
        return True
