"""Opens the supply and gives each valve a puff, to find its sensor, and the valves that are dead or stuck."""

from functools import partial

import numpy as np

from bathypod.base.records import Array
from bathypod.commissioning.rig import Rig
from bathypod.commissioning.tasks import HISS, NO, NOTHING, YES, Task

_PUFF = 0.3
"""A puff asks for this share of a channel's ceiling."""
_LONGEST = 0.6
_PRIMING = 15
"""An empty muscle may take so many puffs of water before its pressure rises."""
_OWN, _OTHER = 0.15, 0.5
"""A sensor has answered once it reads these shares of a puff. Another channel's may just have been squeezed."""
_FAINT, _NOISES = 0.01, 2.0
"""A rise of the first share of a puff, and of the second times a reading's noise, is worth a longer puff."""


def open_supply(rig: Rig) -> None:
    """Have the supply opened. A channel that fills although its command is zero has a valve that is stuck open."""
    isolate_unvented(rig)
    most = np.maximum(0.4 * rig.limits.ceilings, 4 * rig.noise)

    def is_filling() -> bool:
        return bool((rig.usable & (rig.pressures > most)).any())

    while True:
        rig.operator.begin(Task("open", "Stand clear, and open the supply slowly."))
        rig.wait(1e6, lambda: is_filling() or rig.operator.answer() is not None)
        if not (is_filling() or rig.wait(0.3, is_filling)):
            return
        channel = int((rig.usable * rig.pressures / most).argmax())
        rig.ask(Task("shut", f"Shut the supply NOW: {rig.names[channel]} is filling."))
        rig.report(
            "stuck_open", f"The valve that fills {rig.names[channel]} is stuck open.", rig.names[channel]
        )
        rig.isolate(channel)
        rig.unvented()


def isolate_unvented(rig: Rig) -> None:
    """Set aside the channels that keep their pressure at a command of zero."""
    for channel in np.flatnonzero(rig.unvented()).tolist():
        name = rig.names[channel]
        rig.report("stuck_vent", f"{name} does not vent: its valve is stuck, or its hose is blocked.", name)
        rig.isolate(channel)


def puff(rig: Rig, valve: int, is_heard: bool = False) -> Array:
    """Fill a channel a little and vent it. Return each sensor's furthest reading, as a share of what was asked.

    Solenoids go on filling while their sensor does not answer, so they are given only the time to reach the ceiling,
    unless it `is_heard`. With water they need longer, and have a relief valve.
    """
    spec, start = rig.specs[valve], rig.pressures.copy()
    level = min(max(_PUFF * rig.limits.ceilings[valve], 5 * spec["deadband"]), rig.limits.ceilings[valve])
    is_blind = rig.is_switched[valve] and not (rig.robot.valves.has_water or is_heard)
    first = spec["fill_lag"] * rig.limits.ceilings[valve] / level if is_blind else _LONGEST
    rises = []

    def note() -> None:
        rises.append(rig.usable * (rig.pressures - start) / level)

    def has_answered() -> bool:
        note()
        return np.abs(rises[-1]).max() > 0.7

    rig.commands[valve] = level
    if not rig.wait(first, has_answered) and is_blind and rises[-1][valve] > _OWN / 2:
        rig.wait(_LONGEST, has_answered)
    rig.commands[valve] = 0.0
    rig.wait(0.15 + rig.robot.settings.sensors.delay, note)
    table = np.array(rises)
    return table[np.abs(table).argmax(axis=0), range(len(start))]


def match_sensors(rig: Rig) -> None:
    """Find which sensor answers each valve, and set aside the channels that have no sound pair of them."""
    count, sensors = len(rig.names), dict[int, int]()
    for valve in range(count):
        for _ in range(_PRIMING if rig.robot.valves.has_water else 1):
            if np.abs(rises := puff(rig, valve)).max() > _OTHER:
                break
        if _FAINT + _NOISES * rig.noise[valve] / (_PUFF * rig.limits.ceilings[valve]) < rises[valve] < _OTHER:
            rises = puff(rig, valve, is_heard=True)  # Its hose may be kinked.
        sensor = valve if abs(rises[valve]) > _OTHER else int(np.abs(rises).argmax())
        if abs(rises[sensor]) < _OTHER:
            sensor = valve
        if abs(rises[sensor]) > _OWN and sensor not in sensors:
            sensors[sensor] = valve
            if rises[sensor] < 0:
                rig.report(
                    "reversed_sensor",
                    f"The sensor of {rig.names[sensor]} falls as it fills.",
                    rig.names[sensor],
                )
                rig.isolate(sensor)
        isolate_unvented(rig)
    if not sensors and count > 1:
        raise rig.abort("no_supply", "No channel fills: the supply is shut, or the valves have no power.")
    unanswered = [channel for channel in range(count) if channel not in sensors]
    spare = [valve for valve in range(count) if valve not in sensors.values()]
    for channel in sorted(unanswered, key=lambda each: each not in spare):
        sensors[channel] = spare.pop(spare.index(channel) if channel in spare else 0)
    valves = np.array([sensors[channel] for channel in range(count)])
    rig.rewire(valves, np.arange(count))
    for channel in unanswered:
        if rig.usable[channel]:
            _explain_silence(rig, channel)
    # Until their board is told, such solenoids are pulsed by the reading of another channel.
    order, crossed = (
        np.arange(count),
        np.flatnonzero(rig.usable & rig.is_switched & (valves != np.arange(count))),
    )
    for channel in crossed.tolist():
        rig.tell_by_eye(order, channel, partial(_pulse, rig, channel))
    rig.usable[crossed] = False
    rig.rewire(order, order)
    if len(crossed):
        names = " and ".join(np.array(rig.names)[np.isin(order, crossed)])
        rig.report(
            "not_tested",
            f"The solenoids of {names} follow other sensors, and can be tried only with the new file.",
        )


def confirm_harmful(rig: Rig) -> None:
    """Have the operator find the valves of the muscles that can buckle a chain, before any joint is freed.

    Those get less pressure than the others, so a swap among the others changes nothing that the guard counts on.
    """
    order, pulsed = np.arange(len(rig.names)), set[int]()
    for channel in np.flatnonzero(rig.limits.harmful).tolist():
        while rig.usable[order[channel]] and (valve := int(order[channel])) not in pulsed:
            pulsed.add(valve)
            rig.tell_by_eye(order, valve, partial(_pulse, rig, valve))
    rig.rewire(order, order)


def compare_with_gauge(rig: Rig, channels: list[int]) -> list[int]:
    """Have one of these channels compared with a gauge, since nothing else shows a scale that all the sensors share.

    Return those that did not agree with it.
    """
    doubted: list[int] = []
    for channel in channels[:3]:
        if agrees_with_gauge(rig, channel):
            return doubted
        doubted.append(channel)
    if doubted:
        raise rig.abort(
            "wrong_scale", "No sensor agrees with a gauge: check the scale of `reading` in the file."
        )
    return []


def agrees_with_gauge(rig: Rig, channel: int) -> bool:
    """Have a channel's reading compared with a gauge, and report its sensor if the two differ."""
    name, pressure = rig.names[channel], rig.log(rig.sample(0.2)).pressures[:, channel].mean()
    sentence = (
        f"Does a gauge on {name} read {pressure / 1e3:.0f} kPa, within a tenth? Type `{YES}` or `{NO}`."
    )
    answer = rig.ask(Task("gauge", sentence, (YES, NO), index=rig.wiring.sensors[channel], pressure=pressure))
    if answer == NO:
        rig.report("wrong_scale", f"The sensor of {name} does not agree with a gauge.", name)
    return answer == YES


def _pulse(rig: Rig, channel: int) -> None:
    puff(rig, channel)
    rig.wait(rig.robot.valves.slowest_vent[channel])


def _explain_silence(rig: Rig, channel: int) -> None:
    name, seen = rig.names[channel], rig.watch(channel, partial(_pulse, rig, channel), HISS, NOTHING)
    if seen == NOTHING:
        rig.report(
            "dead_valve", f"{name} does not fill: its valve is dead or stuck shut, or its hose blocked.", name
        )
    elif seen == HISS:
        rig.report("leak", f"{name} loses all that it is given: it has burst, or its hose is off.", name)
    else:
        rig.report(
            "unsound_sensor",
            f"The sensor of {name} shows nothing as its valve fills {seen}: it is dead, or little gets to it.",
            name,
        )
    rig.isolate(channel)
