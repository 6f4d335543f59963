"""Reads the parameters that a user gives a launch: by `params_file:=`, or from an outer launch."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_prefix
from launch import LaunchContext, logging
from launch_ros.parameter_descriptions import ParameterValue

_WIRING = (
    *("frame_prefix", "lockstep", "use_sim_time", "replaying", "rehearse", "recording"),
    *("together", "others_together"),
    *("folder", "live", "has_seabed", "recomputing", "paused", "nav2"),
)
"""The launch decides these. A dump has them as the launch that it came from decided."""


class UserParameters:
    """A robot has one set of settings. So a setting counts for all its nodes, whichever one it stands under."""

    def __init__(self, context: LaunchContext, namespace: str, real: bool) -> None:
        given, self._namespace = context.launch_configurations, namespace
        wiring = {*_WIRING, "arm_at_start"} if real else set(_WIRING)
        self._withheld = {*wiring, "robot", "set"}
        nodes = [
            path.name
            for path in Path(get_package_prefix("bathypod_nodes"), "lib", "bathypod_nodes").iterdir()
        ]
        self._by_node: dict[str, dict[str, Any]] = {node: {} for node in nodes}
        self.of_all: dict[str, Any] = {}
        for source in (*given.get("global_params", ()), *filter(None, [given.get("params_file")])):
            sections = (
                [("**", dict([source]))] if isinstance(source, tuple) else _read(Path(source).expanduser())
            )
            taken = [
                (node, values) for name, values in sections for node in nodes if self._is_meant(name, node)
            ]
            if source is given.get("params_file") and not taken:
                raise RuntimeError(f"{source} has no ros__parameters for our nodes; put them under /**")
            self._take(taken, source)
        if ignored := ", ".join(sorted(wiring.intersection(self.of_all))):
            logging.get_logger("parameters").info(f"these are ignored, since the launch sets them: {ignored}")

    def of(self, node: str) -> dict[str, ParameterValue]:
        """Only plain values can be a node's own."""
        return {
            key: ParameterValue(value, value_type=type(value))
            for key, value in self._by_node[node].items()
            if not ("." in key or key in self._withheld or value is None or isinstance(value, list))
        }

    def _is_meant(self, pattern: str, node: str) -> bool:
        names = node, f"hardware/{node}", f"{self._namespace}/{node}", f"{self._namespace}/hardware/{node}"
        return any(fnmatch(name, pattern) or fnmatch(name.lstrip("/"), pattern) for name in names)

    def _take(self, taken: list[tuple[str, dict[str, Any]]], source: object) -> None:
        found: dict[str, Any] = {}
        for node, values in taken:
            self._by_node[node] |= values
            for key, value in values.items():
                if key in ("robot", "set") and not isinstance(value, str):
                    raise RuntimeError(f"{source}: {key} should be text, as after {key}:=")
                if ("." in key or key in ("robot", "set")) and found.setdefault(key, value) != value:
                    raise RuntimeError(f"{source}: {key} has two values, and all the nodes must share one")
            self.of_all |= values


def _read(file: Path) -> list[tuple[str, dict[str, Any]]]:
    """Read the name or pattern of each section, and its parameters by dotted key."""
    try:
        leaves = list(_leaves(yaml.safe_load(file.read_bytes())))
    except (OSError, yaml.YAMLError) as error:
        raise RuntimeError(f"{file} cannot be read: {error}") from None
    sections = []
    for path, value in leaves:
        if "ros__parameters" not in path:
            raise RuntimeError(f"{file}: {'.'.join(path)} is not under a node's ros__parameters")
        at = path.index("ros__parameters")
        sections.append(("/".join(part.strip("/") for part in path[:at]), {".".join(path[at + 1 :]): value}))
    return sections


def _leaves(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from _leaves(value, (*path, str(key)))
    else:
        yield path, node
