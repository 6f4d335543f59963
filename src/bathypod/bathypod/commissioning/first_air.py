"""Opens the supply and gives each valve a puff, to find its sensor, and the valves that are dead or stuck."""

from functools import partial

import numpy as np

from bathypod.base.records import Array
from bathypod.commissioning.rig import AbortError, Rig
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
_ANSWER = 0.7
"""A puff ends at this share. Solenoids that do not get there are slow, or their sensor reads low."""
_MOST_GAUGED = 3
"""When so many sensors disagree with a gauge, the file's scale is taken to be wrong."""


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


def puff(rig: Rig, valve: int, is_heard: bool = False, vents: bool = True) -> Array:
    """Fill a channel a little and vent it. Return each sensor's furthest reading, as a share of what was asked.

    Solenoids go on filling while their sensor does not answer, so they are given only the time to reach the ceiling,
    unless it `is_heard`. If it never `vents`, the channel holds what its sensor then reads.
    """
    spec, start = rig.specs[valve], rig.pressures.copy()
    level = min(max(_PUFF * rig.limits.ceilings[valve], 5 * spec["deadband"]), rig.limits.ceilings[valve])
    blind_time = spec["fill_lag"] * rig.limits.ceilings[valve] / level
    rises = []

    def note() -> None:
        rises.append(rig.usable * (rig.pressures - start) / level)

    def has_answered() -> bool:
        note()
        return np.abs(rises[-1]).max() > _ANSWER

    rig.commands[valve] = level
    rig.wait(blind_time if _trusts_its_sensor(rig, valve) and not is_heard else _LONGEST, has_answered)
    rig.commands[valve] = 0.0 if vents else max(rig.pressures[valve], _FAINT * level)
    rig.wait(0.15 + rig.robot.settings.sensors.delay, note)
    table = np.array(rises)
    return table[np.abs(table).argmax(axis=0), range(len(start))]


def _trusts_its_sensor(rig: Rig, valve: int) -> bool:
    """Say whether only its sensor bounds a channel. A regulator has one of its own, and water a relief valve."""
    return bool(rig.is_switched[valve]) and not rig.robot.valves.has_water


def _reads_low(rig: Rig, valve: int) -> bool:
    """A sensor that reads low rises as slowly as a kinked hose fills, and only a gauge tells the two apart."""
    puff(rig, valve, vents=False)
    name, reading = rig.names[valve], rig.pressures[valve]
    most = 1.3 * reading + 0.1 * rig.limits.ceilings[valve]
    sentence = (
        f"{name} seems slow. Does a gauge on it read over {most / 1e3:.0f} kPa? Type `{YES}` or `{NO}`."
    )
    answer = rig.ask(Task("over", sentence, (YES, NO), index=valve, pressure=most))
    rig.commands[valve] = 0.0
    if answer == YES:
        rig.report("wrong_scale", f"The sensor of {name} reads far less than a gauge.", name)
        rig.isolate(valve)
    rig.unvented()
    return answer == YES


def _first_puffs(rig: Rig, valve: int) -> Array | None:
    """Return how the sensors answer a valve, or None if its own reads so low that the channel has been cut off."""
    for _ in range(_PRIMING if rig.robot.valves.has_water else 1):
        if np.abs(rises := puff(rig, valve)).max() > _OTHER:
            break
    if rises[valve] < _FAINT + _NOISES * rig.noise[valve] / (_PUFF * rig.limits.ceilings[valve]):
        return rises
    if rises[valve] < _ANSWER and _trusts_its_sensor(rig, valve) and _reads_low(rig, valve):
        return None
    return puff(rig, valve, is_heard=True) if rises[valve] < _OTHER else rises  # Its hose may be kinked.


def match_sensors(rig: Rig) -> None:
    """Find which sensor answers each valve, and set aside the channels that have no sound pair of them."""
    count, sensors, low = len(rig.names), dict[int, int](), list[int]()
    for valve in range(count):
        if (rises := _first_puffs(rig, valve)) is None:
            sensors[valve] = valve
            low.append(valve)
            if len(low) == valve + 1 == min(_MOST_GAUGED, count):
                raise _no_scale(rig)
            continue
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
            rig.tell_by_eye(order, valve, partial(_pulse, rig, valve, is_heard=True))
    rig.rewire(order, order)


def compare_with_gauge(rig: Rig, channels: list[int]) -> list[int]:
    """Have one of these channels compared with a gauge, since nothing else shows a scale that all the sensors share.

    Return those that did not agree with it.
    """
    doubted: list[int] = []
    for channel in channels[:_MOST_GAUGED]:
        if agrees_with_gauge(rig, channel):
            return doubted
        doubted.append(channel)
    if doubted:
        raise _no_scale(rig)
    return []


def _no_scale(rig: Rig) -> AbortError:
    return rig.abort(
        "wrong_scale", "No sensor agrees with a gauge: check the scale of `reading` in the file."
    )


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


def _pulse(rig: Rig, channel: int, is_heard: bool = False) -> None:
    puff(rig, channel, is_heard)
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
