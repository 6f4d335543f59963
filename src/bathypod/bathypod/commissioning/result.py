"""What commissioning found, the robot's file that uses it, and the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.files import write_text
from bathypod.base.problems import Problem
from bathypod.base.records import Indices
from bathypod.base.results import Fact
from bathypod.commissioning.leaks import hole_diameter
from bathypod.commissioning.procedure import Measurements
from bathypod.commissioning.rig import Rig
from bathypod.control.hardware.boards import board_layouts
from bathypod.control.hardware.channel_map import ChannelMap
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.robot.wiring import Wiring
from bathypod.settings.overrides import entry_at
from bathypod.trials.variants import ChangedRobot, Changes, RobotFile, variant, written

_LATE, _SLOW = 0.02, 2.5
"""A valve is suspect if its dead time is the first in seconds over the file's, or if it is the second times as slow as
the others, each against the file."""
_SIZES = "nominal_flow", "conductance", "fill_rate", "vent_rate"
_HEADER = (
    "# Written by `bathypod commission`, {}: `wiring`, `valves.channels` and `sensors` hold what it found.\n"
)


@dataclass(frozen=True)
class ChannelResult:
    """What was measured of one channel. None is what could not be."""

    faults: list[str]
    """The codes of the problems that concern it."""
    valve: str
    sensor: str
    """With `valve`: the channel that the given file takes each of this one's to belong to."""
    zero: float
    noise: float
    leak: float | None
    """The diameter of the hole that would leak as it does."""
    fill_lag: float | None = None
    vent_lag: float | None = None
    dead_time: float | None = None
    """That of its valve and its hose, beyond the loop's delay."""
    deadband: float | None = None
    flow: float | None = None
    vent_flow: float | None = None
    """With `flow`: its valve's nominal flow, or its Kv with water, if that ever limited the pressure."""


@dataclass(frozen=True)
class JointResult:
    faults: list[str]
    encoder: str
    reversed: bool
    zero: float


@dataclass(frozen=True)
class CommissionResult(ChangedRobot):
    """What first air showed of a rig. Its `robot` and `save` give the file that uses it."""

    ready: bool
    """Whether every step was done, and the new file mends every problem."""
    problems: list[Problem]
    mended: list[bool]
    """For each problem, whether the new file mends it."""
    channels: dict[str, ChannelResult]
    joints: dict[str, JointResult]
    """Those with an encoder, or with a fault."""
    imu_rpy: list[float] | None
    """How the IMU's axes lie on the root link, if one was heard and is sound."""
    loop_delay: float | None
    """From a reading to the first reading that its command can change, with a valve of no dead time."""
    seen_by_eye: list[str]
    """The channels that the operator told apart, since the joints did not."""
    check_on_a_gauge: list[str]
    """The channels whose sensors could read far too low with no joint showing it."""
    duration: float

    def facts(self) -> Iterator[Fact]:
        """Give the lines of the command's summary."""
        yield (
            "ready",
            "yes, with the new file" if self.ready else "no: repair the rig, and commission it again",
        )
        if (wired := self._file.given.hardware.regulators) and wired.serial:
            yield "firmware", "write it again from the new file with `bathypod firmware`, and upload it"
        if self._file.given.motors:
            yield "motors", "were not tried"
        if self.loop_delay is not None:
            yield "loop's delay", f"{self.loop_delay * 1e3:.0f} ms"
        if self.check_on_a_gauge:
            yield (
                "check on a gauge",
                f"{', '.join(self.check_on_a_gauge)}: no joint showed how hard they pull",
            )
        if self.imu_rpy:
            yield "IMU's mounting", f"{', '.join(f'{angle:z.2f}' for angle in self.imu_rpy)} rad"
        for name, channel in self.channels.items():
            cells = [
                f"{label} {text}" for label, text in _cells(channel).items() if text and label != "faults"
            ]
            yield name, ", ".join(cells)

    def save_report(self, path: str | Path) -> None:
        """Save the problems and the measurements as a page of Markdown."""
        lines = [f"# First air of {self._file.given.source.name}", ""]
        lines += [f"- **{label}**: {text}" for label, text in self.facts() if label not in self.channels]
        lines += [
            "",
            "## Problems",
            "",
            *([f"- `{each.code}`: {each}" for each in self.problems] or ["None."]),
        ]
        joints = {
            name: {
                "encoder": each.encoder,
                "sign": "-" if each.reversed else "+",
                "zero": f"{each.zero:z.3f} rad",
            }
            for name, each in self.joints.items()
        }
        for title, rows in (
            ("Channels", {n: _cells(each) for n, each in self.channels.items()}),
            ("Joints", joints),
        ):
            if rows:
                headings = ["name", *next(iter(rows.values()))]
                table = [
                    headings,
                    ["---"] * len(headings),
                    *([name, *row.values()] for name, row in rows.items()),
                ]
                lines += ["", f"## {title}", "", *(f"| {' | '.join(row)} |" for row in table)]
        write_text(Path(path), "\n".join(lines) + "\n")


def _cells(channel: ChannelResult) -> dict[str, str]:
    columns = {
        "zero": (channel.zero, 1e-3, "kPa"),
        "fill lag": (channel.fill_lag, 1e3, "ms"),
        "vent lag": (channel.vent_lag, 1e3, "ms"),
        "dead time": (channel.dead_time and round(channel.dead_time, 3), 1e3, "ms"),
        "flow": (channel.flow, 6e4, "L/min"),
        "vent flow": (channel.vent_flow, 6e4, "L/min"),
        "leak": (channel.leak or None, 1e3, "mm"),
    }
    cells = {
        label: "" if x is None else written(x * factor, unit) for label, (x, factor, unit) in columns.items()
    }
    return cells | {"faults": ", ".join(channel.faults)}


def result_of(robot: Robot, rig: Rig, found: Measurements) -> CommissionResult:
    """Sum up a run on the rig that this `robot` describes."""
    wiring, names, joint_names = rig.wiring, rig.names, robot.joint_names
    loop_delay = found.loop_delay
    changes = _wiring_changes(robot, Wiring.of(robot, robot.settings.wiring).then(wiring))
    can_mend = found.is_complete and not _refusal(variant(robot.settings, changes))
    _report_wiring(rig, can_mend, found.is_complete)
    _report_slow_valves(rig, found, loop_delay or 0.0)

    def faults(name: str) -> list[str]:
        return list(dict.fromkeys(each.problem.code for each in rig.findings if name in each.parts))

    def channel(index: int) -> ChannelResult:
        hole, measured = found.holes[index], list[float | None]()
        if response := found.responses.get(index):
            spec = rig.specs[index]
            sizes = np.array([spec["fill_conductance"], spec["vent_conductance"]]) * response.flows
            flows = sizes * rig.robot.valves.nominal_flows[index] / spec["fill_conductance"]
            measured = [response.fill_lag, response.vent_lag, max(response.delay - (loop_delay or 0.0), 0.0)]
            measured += [response.deadband, *(None if np.isnan(each) else float(each) for each in flows)]
        wired = names[wiring.valves[index]], names[wiring.sensors[index]], float(wiring.zeros[index])
        leak = None if np.isnan(hole) else hole_diameter(rig, hole)
        return ChannelResult(faults(names[index]), *wired, float(rig.noise[index]), leak, *measured)

    channels = {name: channel(index) for index, name in enumerate(names)}
    joints = {
        name: JointResult(faults(name), joint_names[encoder], bool(sign < 0), float(zero))
        for name, encoder, sign, zero, is_measured in zip(
            joint_names, wiring.encoders, wiring.signs, wiring.angle_zeros, rig.measured, strict=True
        )
        if is_measured or faults(name)
    }
    changes |= _valve_changes(robot, rig, channels) | _sensor_changes(rig, loop_delay)
    if refusal := _refusal(variant(robot.settings, changes)):
        rig.report("file_refused", f"The new file will be refused: {refusal}.")
    header = _HEADER.format("on the rig" if rig.plant.is_real else "in a rehearsal")
    return CommissionResult(
        RobotFile(robot.settings, changes, header=header),
        ready=found.is_complete and all(each.is_mended for each in rig.findings),
        problems=[each.problem for each in rig.findings],
        mended=[each.is_mended for each in rig.findings],
        channels=channels,
        joints=joints,
        imu_rpy=pin.rpy.matrixToRpy(wiring.imu).tolist() if found.has_imu else None,
        loop_delay=loop_delay,
        seen_by_eye=[names[each] for each in found.unproven],
        check_on_a_gauge=[names[each] for each in np.flatnonzero(rig.usable) if each not in found.scaled],
        duration=rig.plant.clock.item(),
    )


def _refusal(robot: Robot) -> InputError | None:
    """Return what the valves' model or the drivers would refuse in the new file."""
    wired = robot.settings.hardware.regulators
    try:
        _ = robot.valves
        if wired:
            channel_map = ChannelMap(robot)
            if wired.serial:
                board_layouts(robot, channel_map)
    except InputError as error:
        return error
    return None


def _cycles(order: Indices, names: tuple[str, ...]) -> set[tuple[str, ...]]:
    """Return each set of names that have changed places among themselves."""
    reach = [np.arange(len(order))]
    for _ in order:
        reach.append(order[reach[-1]])
    return {tuple(names[each] for each in np.unique(own)) for own in np.transpose(reach) if np.ptp(own)}


def _report_wiring(rig: Rig, can_mend: bool, is_complete: bool) -> None:
    wiring, names, joint_names = rig.wiring, rig.names, rig.robot.joint_names

    def mended(code: str, fact: str, *parts: str, more: str = "") -> None:
        sentence = f"{fact}. The new file mends that{more}." if can_mend else f"{fact}."
        rig.report(code, sentence, *parts, is_mended=can_mend)

    hoses, sensors = _cycles(wiring.valves, names), _cycles(wiring.sensors, names)
    for parts in sorted(hoses | sensors):
        what = "hoses" if parts in hoses else "sensors"
        how = "" if parts not in hoses else f", {'with' if parts in sensors else 'without'} their sensors"
        if not is_complete and (parts in hoses) != (parts in sensors):  # Only the last step tells which.
            how = ", or else their sensors are" if parts in hoses else ", or else their hoses are"
        mended(f"swapped_{what}", f"The {what} of {' and '.join(parts)} are swapped{how}", *parts)
    for parts in sorted(_cycles(wiring.encoders, joint_names)):
        mended("swapped_encoders", f"The encoders of {' and '.join(parts)} are swapped", *parts)
    for name, zero in zip(names, wiring.zeros, strict=True):
        if abs(zero) > rig.robot.settings.monitor.vented_pressure / 2:
            mended(
                "sensor_offset", f"The sensor of {name} reads {zero / 1e3:.1f} kPa while it is vented", name
            )
    for name, sign, zero in zip(joint_names, wiring.signs, wiring.angle_zeros, strict=True):
        if sign < 0:
            mended("reversed_encoder", f"The encoder of {name} is reversed", name)
        if zero:
            mended("encoder_offset", f"The encoder of {name} is {zero:.2f} rad off its zero", name)
    if not np.allclose(wiring.imu, np.eye(3)):
        angles = ", ".join(f"{angle:z.2f}" for angle in pin.rpy.matrixToRpy(wiring.imu))
        fact = f"The IMU is mounted at a roll, pitch and yaw of {angles} rad"
        mended("turned_imu", fact, "imu", more=", if its messages name the frame mounted_imu")


def _report_slow_valves(rig: Rig, found: Measurements, loop_delay: float) -> None:
    specs, responses = rig.specs, found.responses
    slowness = {
        each: max(response.fill_lag / specs["fill_lag"][each], response.vent_lag / specs["vent_lag"][each])
        for each, response in responses.items()
    }
    # A regulator's lag leaves out its bore, and with water the bore is all that slows it.
    flows = {
        each: response.flows[0] for each, response in responses.items() if np.isfinite(response.flows[0])
    }
    if len(flows) > len(responses) / 2:
        usual = min(np.median(list(flows.values())), 1.0)
        slowness |= {each: max(slowness[each], usual / flow) for each, flow in flows.items()}
    for each, response in responses.items():
        name = rig.names[each]
        if (late := response.delay - loop_delay - specs["delay"][each]) > _LATE:
            fact = f"{name} answers {late * 1e3:.0f} ms later than the file says"
            rig.report("slow_valve", f"{fact}: check its hose's length, and its valve.", name)
        elif (ratio := slowness[each] / max(np.median(list(slowness.values())), 1.0)) > _SLOW:
            fact = f"{name} is {ratio:.1f} times as slow as it should be beside the others"
            rig.report("slow_valve", f"{fact}: look for a kinked hose or a worn valve.", name)


def _wiring_changes(robot: Robot, wiring: Wiring) -> Changes:
    def entries(names: tuple[str, ...], **columns: list[Any]) -> dict[str, Any]:
        rows = {
            name: {key: own[i] for key, own in columns.items() if own[i] and own[i] != name}
            for i, name in enumerate(names)
        }
        return {name: row for name, row in rows.items() if row}

    names, joint_names = robot.valve_names, robot.joint_names
    section = {
        "channels": entries(
            names,
            valve=[names[each] for each in wiring.valves],
            sensor=[names[each] for each in wiring.sensors],
            zero=[zero and written(zero / 1e3, "kPa") for zero in wiring.zeros],
        ),
        "joints": entries(
            joint_names,
            encoder=[joint_names[each] for each in wiring.encoders],
            reversed=(wiring.signs < 0).tolist(),
            zero=[zero and written(zero, "rad", 4) for zero in wiring.angle_zeros],
        ),
        "imu": not np.allclose(wiring.imu, np.eye(3))
        and (pin.rpy.matrixToRpy(wiring.imu).round(4) + 0.0).tolist(),
    }
    section = {key: value for key, value in section.items() if value}
    return {"wiring": section} if section or "wiring" in robot.settings.document else {}


def _valve_changes(robot: Robot, rig: Rig, channels: dict[str, ChannelResult]) -> Changes:
    """A channel's own entry goes last, so that it holds over those of its groups."""
    entries = dict(entry_at(robot.settings.document, "valves.channels") or {})
    for index, (name, channel) in enumerate(channels.items()):
        if channel.fill_lag is None or channel.vent_lag is None:
            continue
        spec, entry = rig.specs[index], dict(entries.pop(name, None) or {})
        if not rig.is_switched[
            index
        ]:  # The lags of solenoids are their loop's settings, which their flows make true.
            entry["fill_lag"] = written(max(channel.fill_lag * 1e3, 1.0), "ms")
            entry["vent_lag"] = written(max(channel.vent_lag * 1e3, 1.0), "ms")
            entry["deadband"] = written(round((channel.deadband or 0.0) / 1e3, 1), "kPa")
        if channel.flow or channel.vent_flow:
            usual = rig.robot.valves.nominal_flows[index]
            per_flow, entry = (
                spec["fill_conductance"] / usual,
                {k: v for k, v in entry.items() if k not in _SIZES},
            )
            flow, vent_flow = channel.flow or usual, channel.vent_flow or spec["vent_conductance"] / per_flow
            if robot.valves.has_water:
                entry |= {"kv": written(flow * 6e4, "L/min"), "vent_kv": written(vent_flow * 6e4, "L/min")}
            else:
                entry["nominal_flow"] = written(flow * 6e4, "L/min")
                entry["vent_conductance"] = written(vent_flow * per_flow * 1e8, "L/s/bar")
        entries[name] = entry
    return {"valves.channels": entries} if entries else {}


def _sensor_changes(rig: Rig, loop_delay: float | None) -> Changes:
    noise = float(np.median(rig.noise)) if rig.names else 0.0
    changes = {
        "sensors.delay": loop_delay is not None and written(round((loop_delay - CONTROL_PERIOD) * 1e3), "ms"),
        "sensors.pressure_noise": noise > 50 and written(noise / 1e3, "kPa", 2),
        "sensors.angle_noise": rig.angle_noise > 1e-4 and written(rig.angle_noise, "rad", 2),
    }
    return {key: value for key, value in changes.items() if value}
