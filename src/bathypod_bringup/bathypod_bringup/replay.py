"""Makes the nodes that play a bag."""

import atexit
import math
import shutil
import tempfile

from launch import Action, LaunchContext
from launch.actions import LogInfo, Shutdown
from launch_ros.actions import Node, SetParameter, SetRemap

from bathypod_bringup.system import System, ask, verbatim

_RECOMPUTED = {
    "stability_monitor": ("/diagnostics", "stability"),
    "bellows_estimator": ("/diagnostics", "/tf", "bellows/tip", "bellows/tip_force", "bellows/contact"),
}
"""What a node computes afresh is played under `replay/`."""
_CLOCK_RATE = 50.0


class Replay:
    def __init__(self, context: LaunchContext) -> None:
        given = context.launch_configurations
        self._folder = tempfile.mkdtemp(prefix="bathypod-replay-")
        atexit.register(shutil.rmtree, self._folder)
        self._plan = ask("replay_plan", given["bag"], self._folder, given["namespace"], given["start"])
        other_model = bool(self._plan["robot"] and (given["robot"] or given["set"]))
        given["robot"], given["namespace"] = given["robot"] or self._plan["robot"], self._plan["namespace"]
        if not given["robot"]:
            raise RuntimeError(f"{given['bag']} does not hold its robot's settings; add robot:=FILE")
        self.system = System(context)
        self.simulated: bool = self._plan["lockstep"]
        recompute = self.system.flag("recompute") or other_model
        self._recomputing = [name for name in _RECOMPUTED if recompute and name in self.system.needed]

    def actions(self) -> list[Action]:
        """Every node that is launched after these runs on the bag's clock."""
        system, plan = self.system, self._plan
        texts = verbatim({"folder": self._folder, "recomputing": " ".join(self._recomputing)})
        return [
            *(LogInfo(msg=warning) for warning in plan["warnings"]),
            SetRemap("/clock", "clock"),
            *(SetRemap(topic, f"replay/{topic}") for topic in ("joint_targets", "posture")),
            self._player(),
            SetParameter("use_sim_time", True),
            system.node("replay", vital=True, paused=system.flag("paused"), **texts),
            *(
                system.node(name, vital=True, lockstep=plan["lockstep"], replaying=True)
                for name in self._recomputing
            ),
            *([] if plan["described"] else [system.state_publisher()]),
        ]

    def _player(self) -> Node:
        """It starts paused, until the replay node has seen the others come up."""
        system, plan = self.system, self._plan
        topics = dict(plan["topics"])
        recomputed = [topic for name in self._recomputing for topic in _RECOMPUTED[name]]
        for topic in topics.keys() & recomputed:
            topics[f"replay/{topic.lstrip('/')}"] = topics.pop(topic)
        seconds, nanoseconds = divmod(round(plan["start"] * 1e9), 10**9)
        texts = {
            "storage.uri": plan["uri"],
            "storage.storage_id": plan["storage"],
            "play.qos_profile_overrides_path": plan["qos"],
        }
        options = {
            "play.topics_to_filter": list(topics.values()),
            "play.rate": _rate(system.text("rate")),
            "play.loop": system.flag("loop"),
            "play.start_offset.sec": seconds,
            "play.start_offset.nsec": nanoseconds,
            "play.start_paused": True,
            "play.disable_keyboard_controls": True,
            "play.clock_publish_frequency": 0.0 if "clock" in topics else _CLOCK_RATE,
        }
        return system.ros_node(
            "rosbag2_transport",
            "player",
            verbatim(texts) | options,
            name="player",
            remappings=[(recorded, played) for played, recorded in topics.items()],
            ros_arguments=["--log-level", "warn"],
            output="screen",
            on_exit=Shutdown(reason="the player ended"),
        )


def _rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 0.001 <= rate <= 1000:
        raise RuntimeError(f"rate:={text} should be a number from 0.001 to 1000")
    return rate
