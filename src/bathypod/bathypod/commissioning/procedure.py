"""The steps of commissioning, in their order. They know the rig only by its plant and its operator."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bathypod.base.records import Array, Indices
from bathypod.base.results import Progress, log
from bathypod.commissioning.by_hand import check_encoders, check_imu, find_zeros
from bathypod.commissioning.first_air import (
    agrees_with_gauge,
    compare_with_gauge,
    confirm_harmful,
    match_sensors,
    open_supply,
)
from bathypod.commissioning.geometry import geometry_at
from bathypod.commissioning.leaks import find_leaks, hold_pressure
from bathypod.commissioning.limits import BASE
from bathypod.commissioning.movement import Balance, wave
from bathypod.commissioning.response import MOST_MISFIT, Response, fit_valves, step
from bathypod.commissioning.rig import AbortError, Rig, Rows
from bathypod.commissioning.supply import blame_supply, check_supply, is_short
from bathypod.commissioning.tasks import ARM, Task
from bathypod.muscle.laws import tensions

_SHRINKING = 1.0, 0.7, 0.45
"""A wave is tried at these shares of its full size, until the guard allows it."""
_LOWEST = 0.1
"""No wave takes a channel under this share of its ceiling."""
_CLEAR_OF_TAUT = 1.15
"""Steps of water stay this factor from the pressure at which a muscle goes taut."""
_ASTRAY = 0.25
"""A channel that stays further than this share from its command cannot steady the rig."""
_MOST_GAIN_ERROR, _MOST_SUSPECTS = 0.06, 4


@dataclass
class Measurements:
    holes: Array
    """The conductance of each channel's leak, or NaN if it was not tested."""
    records: dict[int, list[Rows]] = field(default_factory=lambda: defaultdict(list))
    """The steps and then the wave of each of the plant's valves."""
    responses: dict[int, Response] = field(default_factory=dict)
    balance: Balance | None = None
    unproven: list[int] = field(default_factory=list)
    """The channels that the operator told apart, since the joints did not."""
    scaled: list[int] = field(default_factory=list)
    """The channels whose scale the joints bore out."""
    loop_delay: float | None = None
    has_imu: bool = False
    is_complete: bool = False


def run(rig: Rig, expects_imu: bool, progress: Progress) -> Measurements:
    """Go through every step. Whatever ends them, the rig is then vented."""
    found = Measurements(np.full(len(rig.names), np.nan))
    where = "under water" if rig.robot.settings.water.density else "dry"
    sentence = (
        f"Put the rig on its stand, {where}, and shut the supply. Type `{ARM}` to let it work the valves."
    )
    rig.wait(0.2)
    rig.ask(Task("arm", sentence, (ARM,)))
    try:
        with suppress(AbortError):
            rig.arm()
            find_zeros(rig)
            check_encoders(rig)
            found.has_imu = check_imu(rig, expects_imu)
            if rig.names:
                _with_air(rig, found, progress)
            found.is_complete = True
    except KeyboardInterrupt:
        rig.vent()
        is_left = any(each.problem.code == "not_vented" for each in rig.findings)
        log.warning(
            "stopped: %s, and nothing is saved",
            "the rig MAY HOLD PRESSURE" if is_left else "the rig is vented",
        )
        raise
    finally:
        rig.vent()
    if found.is_complete:
        if found.balance:  # Only the venting shows a sensor that has stuck since its own wave.
            found.balance.judge(rig)
            found.scaled = found.balance.proven_scales()
        records = {
            each: found.records[valve]
            for each, valve in enumerate(rig.wiring.valves)
            if valve in found.records
        }
        responses, found.loop_delay = fit_valves(rig, records, np.nan_to_num(found.holes))
        found.responses = {each: fit for each, fit in responses.items() if _judge(rig, each, fit)}
    progress(1.0)
    return found


def _with_air(rig: Rig, found: Measurements, progress: Progress) -> None:
    """Every joint is held at first, since a chain may get any pressure in any muscle until its channels are proven."""
    open_supply(rig)
    rig.watched[:] = True
    log.info("finding each valve's sensor")
    match_sensors(rig)
    confirm_harmful(rig)
    progress(0.2)

    log.info("stepping each channel")
    with rig.pause():
        base, tested = rig.limits.base(rig.usable), rig.usable.copy()
    for channels in (~rig.limits.harmful, tested):
        rig.ramp(base * channels, rig.robot.settings.controller.ramp_time)
    rig.wait(1.0)
    astray = _astray(rig)
    sound = np.setdiff1d(np.flatnonzero(tested), list(astray)).tolist()
    for channel in compare_with_gauge(rig, sorted(sound, key=lambda each: -base[each])):
        sound.remove(channel)  # A step would take it to a pressure that nothing measures.
        base[channel], tested[channel] = 0.0, False
        rig.isolate(channel)
    _step_each(rig, sound, base, found, lambda share: progress(0.2 + 0.45 * share))

    log.info("looking for leaks")
    astray = _astray(rig) | astray
    holding = hold_pressure(rig)
    _set_aside(rig, astray)

    log.info("moving each channel")
    _free(rig)
    order = _follow_movement(rig, found, lambda share: progress(0.7 + 0.25 * share))
    tested, astray = tested[order], {int(np.argsort(order)[each]): ratio for each, ratio in astray.items()}
    with rig.pause():
        found.holes[tested] = find_leaks(rig, holding, tested, astray)[tested]
        falling = rig.limits.unsteady(0 * base, 0 * base, rig.robot.stand, rig.held)
    for channel, ratio in astray.items():
        if found.holes[channel]:
            continue
        # Solenoids would hold a sensor on any scale at its command.
        if rig.is_switched[channel] and ratio < 1:
            fact = f"{(name := rig.names[channel])} holds only {ratio:z.0%} of its command"
            rig.report(
                "leak",
                f"{fact}: it leaks, its vent is stuck open, it is hardly fed, or its sensor has stuck.",
                name,
            )
            found.holes[channel] = np.nan
        else:
            _report_gain(rig, channel, ratio)
    # A chain that falls when it is vented would strike its stops, and hammer any water that is left in it.
    rig.hold(rig.held | falling)


def _step_each(rig: Rig, channels: list[int], base: Array, found: Measurements, progress: Progress) -> None:
    """The top of the steps is the most that is ever asked of the supply. A slow valve is given time to get there."""
    asked, reached = rig.commands.copy(), rig.pressures.copy()
    for channel in channels:
        with rig.pause():
            low, asked[channel] = _step_range(rig, channel)
        rows = step(rig, channel, (asked[channel] + low) / 2, (asked[channel] - low) / 2)
        found.records[rig.wiring.valves[channel]].append(rows)
        reached[channel] = np.quantile(rig.log(rows).pressures[:, channel], 0.95)
        for _ in range(round(rig.patience / 0.1)):
            if not is_short(rig, reached, asked)[channel]:
                break
            rig.commands[channel] = asked[channel]
            reached[channel] = rig.log(rig.sample(0.1)).pressures[:, channel].mean()
        rig.ramp(base, 0.1)
        progress(channel / len(base))
    check_supply(rig, reached, asked)


def _step_range(rig: Rig, channel: int) -> tuple[float, float]:
    """Water hammers in a slack muscle as it goes taut, so its steps keep to one side of the pressure for that."""
    levels = rig.limits.ceilings[channel] * np.linspace(2 * BASE - 1, 1, 29)
    if rig.robot.valves.has_water and channel < len(rig.robot.muscles.channel_names):
        muscles, lengths = (
            rig.robot.muscles.records,
            geometry_at(rig, rig.robot.stand[None].copy()).lengths[0],
        )
        pulls = [
            tensions(muscles[each], np.full(len(levels), lengths[each]), levels)[0]
            for each in np.flatnonzero(muscles["channel"] == channel)
        ]
        if (is_taut := np.min(pulls, axis=0) > 0).any() and not is_taut.all():
            edge = levels[is_taut.argmax()]
            levels = max(
                levels[levels > edge * _CLEAR_OF_TAUT], levels[levels < edge / _CLEAR_OF_TAUT], key=len
            )
    return levels[0], levels[-1]


def _astray(rig: Rig) -> dict[int, float]:
    """Return the reading over the command, for each channel that does not come to its command."""
    for _ in range(round(rig.patience / 0.1)):
        pressures = rig.log(rig.sample(0.1)).pressures.mean(axis=0)
        is_off = rig.usable & (
            np.abs(pressures - rig.commands) > _ASTRAY * rig.commands + rig.specs["deadband"]
        )
        if not is_off.any():
            break
    else:
        check_supply(rig, pressures, rig.commands)
    return {int(each): float(pressures[each] / rig.commands[each]) for each in np.flatnonzero(is_off)}


def _set_aside(rig: Rig, channels: dict[int, float]) -> None:
    """Go on without these channels, once the joints that need them are held."""
    rig.usable[list(channels)] = False
    for channel in channels:
        rig.hold(rig.held | rig.limits.one_sided(rig.usable))
        rig.isolate(channel)


def _free(rig: Rig) -> None:
    """Steady the rig on its usable channels, and free each joint that they can keep and that an encoder follows."""
    robot, limits = rig.robot, rig.limits
    held = (
        ~(rig.measured & limits.pulls.any(axis=0))
        | bool(robot.settings.motors)
        | limits.one_sided(rig.usable)
    )
    with rig.pause():
        base = limits.base(rig.usable)
        held |= limits.unsteady(base, base, robot.stand, held)
    rig.ramp(base, 0.5)
    rig.hold(held)
    rig.wait(0.5)


def _guarded_wave(rig: Rig, channel: int) -> Rows:
    """Make the largest wave that could buckle no chain, or else have that chain held."""
    angles, base = rig.log(rig.sample(0.05)).angles.mean(axis=0), rig.commands.copy()
    ceiling = rig.limits.ceilings * (np.arange(len(base)) == channel)
    for share in (*_SHRINKING, 1.0):
        swing = share * (1 - BASE) * ceiling
        low, high = np.maximum(base - swing, np.minimum(base, _LOWEST * ceiling)), base + swing
        with rig.pause():
            if not (unsteady := rig.limits.unsteady(low, high, angles, rig.held)).any():
                break
    rig.hold(rig.held | unsteady)
    rig.ramp((low + high) / 2, 0.2)
    rows = wave(rig, channel, (high - low)[channel] / 2)
    rig.ramp(base, 0.1)
    astray = _astray(rig)
    for each, ratio in astray.items():
        name = rig.names[each]
        rig.report(
            "unexplained", f"{name} has stopped following its command, and reads {ratio:z.0%} of it.", name
        )
        rig.starved += ratio < 1
    if rig.starved > 1:
        raise blame_supply(rig, "Channels that were sound have begun to fall short")
    _set_aside(rig, astray)
    return rows


def _follow_movement(rig: Rig, found: Measurements, progress: Progress) -> Indices:
    """Find the muscles behind each valve: by the joints where those show it, and else by the operator's eye.

    Return, for each channel, the one that its valve and its sensor were taken for until now.
    """
    count, logs, held = len(rig.robot.muscles.channel_names), {}, {}
    for channel in range(count):
        if rig.usable[channel]:
            found.records[rig.wiring.valves[channel]].append(rows := _guarded_wave(rig, channel))
            logs[channel], held[channel] = rig.log(rows), rig.held
        progress(channel / count)
    order, usable = np.arange(len(rig.names)), np.flatnonzero(rig.usable).tolist()
    with rig.pause():
        if balance := Balance(rig, logs, held) if logs else None:
            balance.find_swaps()
            order[:count] = balance.sensors
        unproven = [each for each in usable if not (balance and each < count and balance.is_plain(each))]
    for sensor in unproven:
        rig.tell_by_eye(order, sensor, partial(_guarded_wave, rig, sensor))
    rig.rewire(order, order)
    found.unproven = np.flatnonzero(np.isin(order, unproven)).tolist()
    # A muscle that is on a bellows' valve has made no wave.
    if balance and (order[:count] < count).all():
        found.balance, balance.sensors = balance, order[:count]
        with rig.pause():
            suspects = balance.suspects()
        # A joint shows only that its muscles disagree, and not which of their sensors is wrong.
        for channel in suspects[:_MOST_SUSPECTS]:
            if rig.usable[channel] and not agrees_with_gauge(rig, channel):
                rig.usable[channel] = False
                break
    return order


def _report_gain(rig: Rig, channel: int, gain: float) -> None:
    name, cause = (
        rig.names[channel],
        "the scale of its sensor or of its regulator is wrong, one of them has stuck, or its supply is weak",
    )
    rig.report("wrong_scale", f"{name} reads {gain:.0%} of its command: {cause}.", name)


def _judge(rig: Rig, channel: int, response: Response) -> bool:
    """Report what is wrong with a channel's response, and say whether its figures can be trusted."""
    name, is_new = rig.names[channel], not any(rig.names[channel] in each.parts for each in rig.findings)
    if rig.robot.valves.has_water and rig.is_switched[channel] and response.follows:
        return (
            is_new and response.misfit < MOST_MISFIT / 2
        )  # Its hose may hammer in a way that no fit repeats.
    if response.misfit > MOST_MISFIT or not response.follows:
        if is_new:
            rig.report(
                "unexplained", f"{name} does not follow steps of its command as a sound valve would.", name
            )
        return False
    if is_new and abs(response.gain - 1) > _MOST_GAIN_ERROR:
        _report_gain(rig, channel, response.gain)
    return is_new
