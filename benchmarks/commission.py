"""Rehearses `commission` on seeded rigs, each with up to three hidden faults and valves that differ from its file's.

    python benchmarks/commission.py [FIRST_SEED] [RIGS] [--rarer] [--robots FILE ...]

It fails unless it names every fault in 95 % of the rigs, accuses no sound rig, and buckles no chain. With `--rarer`,
each rig has one or two of the `RARER` faults instead, and it only gives the figures.
"""

import argparse
import sys
from collections import Counter

import numpy as np

import bathypod
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.stages import Stage
from bathypod.commissioning.commission import simulated_stand
from bathypod.commissioning.rehearsal import SimulatedOperator
from bathypod.stability.statics import Statics

RIGS = {"chain": 0.25, "neck": 0.25, "leg": 0.15, "random": 0.2, "muscle": 0.15}
CODES = {
    "swapped_hoses": {"swapped_hoses"},
    "swapped_without_sensors": {"swapped_hoses"},
    "reversed_encoder": {"reversed_encoder"},
    "pressure_offset": {"sensor_offset"},
    "encoder_offset": {"encoder_offset"},
    "leak": {"leak"},
    "stuck_valve": {"dead_valve", "stuck_vent"},
    "dead_fill": {"dead_valve"},
    "stuck_vent": {"stuck_vent"},
    "stuck_open": {"stuck_open"},
    "scaled_sensor": {"wrong_scale"},
    "turned_imu": {"turned_imu"},
}
"""The codes that name each kind of fault."""
RARER = {
    "hoses_in_a_cycle": {"swapped_hoses"},
    "swapped_sensors": {"swapped_sensors"},
    "swapped_encoders": {"swapped_encoders"},
    "dead_encoder": {"unsound_encoder"},
    "scaled_encoder": {"unsound_encoder"},
    "encoder_that_freezes": {"frozen_encoder", "stuck_joint"},
    "seized_joint": {"unsound_encoder", "stuck_joint"},
    "reversed_sensor": {"reversed_sensor"},
    "sensor_that_reads_high": {"wrong_scale"},
    "dead_sensor": {"unsound_sensor"},
    "sensor_that_sticks": {"unsound_sensor", "stuck_vent"},
    "kinked_hose": {"slow_valve"},
    "missing_muscle": {"loose_muscle"},
    "slow_leak": {"leak"},
    "two_on_a_channel": {"swapped_hoses", "sensor_offset", "leak"},
    "weak_supply": {"weak_supply"},
    "supply_that_fails": {"weak_supply", "no_supply"},
}
BUCKLED = 0.05
"""A chain buckles if, for a tenth of a second, its true margin is this share of its muscles' stiffness under both zero
and what it would be when vented. Joints that are held, or on their stops, do not count."""


def file_of(random, files):
    """Returns a robot as its file has it, and whether it is dry."""
    name = str(random.choice(list(RIGS), p=list(RIGS.values())))
    changes = {"valves.kind": str(random.choice(["regulator", "solenoid"]))}
    if files:
        return bathypod.load_robot(str(random.choice(files)), changes), bool(random.random() < 0.5)
    if name == "random":
        name, length = "neck", random.uniform(0.06, 0.1)
        changes |= {
            "chain.links": [length] * 4,
            "chain.link_mass": random.uniform(0.02, 0.08),
            "chain.mount": str(random.choice(["flat", "hanging", "upright"])),
            "chain.joint_friction": random.choice([0, 0.001]).item(),
            "muscle_types.thin.hysteresis": random.choice([0, 0.04]).item(),
        }
    if name != "chain" and random.random() < 0.25:
        name, changes = "muscle-water" if name == "muscle" else name, changes | {"valves.fluid": "water"}
    return bathypod.load_robot(name, changes), bool(random.random() < 0.5)


def truth_of(robot, random):
    """Returns the settings by which the rig differs from its file, with no fault."""
    channels = {}
    for index, name in enumerate(robot.valve_names):
        spec, (first, second) = robot.valves.specs[index], np.exp(random.uniform(-0.3, 0.4, 2))
        flow = robot.valves.nominal_flows[index]
        if robot.settings.valves.kind == "regulator":
            channels[name] = {"fill_lag": spec["fill_lag"] * first, "vent_lag": spec["vent_lag"] * second}
        elif robot.valves.has_water:
            vent = flow * spec["vent_conductance"] / spec["fill_conductance"]
            channels[name] = {
                "kv": flow / first,
                "vent_kv": vent / second,
                "cushion": spec["water"]["cushion"],
            }
        else:
            channels[name] = {
                "nominal_flow": flow / first,
                "vent_conductance": spec["vent_conductance"] / second,
            }
    noise = random.choice([0.0, 0.5, 1.0])
    sensors = {"pressure_noise": 1500 * noise, "angle_noise": 0.003 * noise, "rate_noise": 0.05 * noise}
    sensors |= {"orientation_noise": 0.01 * noise, "delay": 0.01 * random.integers(4)}
    return {
        **{f"valves.channels.{n}.{key}": float(x) for n, own in channels.items() for key, x in own.items()},
        **{f"sensors.{key}": float(value) for key, value in sensors.items()},
        "sensors.seed": int(random.integers(1000)),
        "sim.muscle_strength": random.uniform(0.9, 1.1),
    }


def faults_of(robot, random):
    """Yields up to three faults, on different parts: each one's kind, its parts, and its entry in `sim.faults`."""
    channels = random.permutation(robot.valve_names).tolist()
    joints = random.permutation(
        [name for chain in robot.chains.values() for name in chain.joint_names]
    ).tolist()
    kinds = [*CODES]
    for absent, kind in (
        (not len(robot.valves.switched), "stuck_open"),
        (robot.settings.fixed_base, "turned_imu"),
    ):
        kinds = [each for each in kinds if not (absent and each == kind)]
    for kind in random.choice(kinds, random.integers(4), replace=False).tolist():
        sign = random.choice([-1, 1]).item()
        if kind == "turned_imu":
            quarters = np.unravel_index(random.integers(1, 16), (4, 4))
            yield kind, ["imu"], {"kind": kind, "rpy": [quarters[0] * np.pi / 2, 0, quarters[1] * np.pi / 2]}
        elif "encoder" in kind:
            more = {"angle": sign * random.uniform(0.1, 0.5)} if kind == "encoder_offset" else {}
            yield kind, [joints[-1]], {"kind": kind, "joint": joints.pop(), **more}
        elif kind.startswith("swapped") and len(channels) > 1:
            pair = [channels.pop(), channels.pop()]
            yield (
                kind,
                pair,
                {"kind": "swapped_hoses", "channels": pair, "with_sensors": kind == "swapped_hoses"},
            )
        elif channels and not kind.startswith("swapped"):
            entry = {
                "pressure_offset": {"pressure": f"{sign * random.uniform(5, 40):.1f} kPa"},
                "leak": {"diameter": random.uniform(3e-4, 1e-3)},
                "dead_fill": {"kind": "stuck_shut"},
                "stuck_vent": {"kind": "stuck_shut", "valve": "vent"},
                "scaled_sensor": {"sensor": "pressures", "gain": random.uniform(0.5, 0.75)},
            }.get(kind, {})
            yield kind, [channels[-1]], {"kind": kind, "channel": channels.pop(), **entry}


def rarer_faults_of(robot, random, kind):
    """Yields a fault of this kind, and at times one of another. Those with no entry are made by `spoil`."""
    channels = random.permutation(robot.muscles.channel_names).tolist()
    joints = random.permutation(
        [name for chain in robot.chains.values() for name in chain.joint_names]
    ).tolist()
    others = [each for each in RARER if "supply" not in each + kind and each != kind]
    for each in [kind, *random.permutation(others).tolist()[: int(random.random() < 0.3)]]:
        if len(channels) < (3 if "cycle" in each else 2) or len(joints) < 1 + (each == "swapped_encoders"):
            return
        name, other, joint = channels[-1], channels[-2], joints[-1]
        later = {"start": 12 + random.uniform(0, 7) * len(robot.valve_names)}
        sensor, encoder = {"sensor": "pressures", "channel": name}, {"sensor": "encoders", "joint": joint}
        swap = {
            "kind": "swapped_hoses",
            "channels": [name, other],
            "with_sensors": bool(random.random() < 0.7),
        }
        leak = {"kind": "leak", "channel": name, "diameter": random.uniform(3e-4, 6e-4)}
        offset = {"kind": "pressure_offset", "channel": name, "pressure": random.uniform(1e4, 3e4)}
        parts, *entries = {
            "hoses_in_a_cycle": (channels[-3:], swap, swap | {"channels": channels[-3:-1]}),
            "swapped_sensors": ([name, other], {"kind": each, "channels": [name, other]}),
            "swapped_encoders": (joints[-2:], {"kind": each, "joints": joints[-2:]}),
            "dead_encoder": ([joint], encoder | {"kind": f"{random.choice(['zeroed', 'silent'])}_sensor"}),
            "scaled_encoder": (
                [joint],
                encoder | {"kind": "scaled_sensor", "gain": random.choice([0.5, 2, 57]).item()},
            ),
            "encoder_that_freezes": ([joint], later | {"kind": "frozen_encoder", "joint": joint}),
            "seized_joint": ([joint],),
            "reversed_sensor": ([name], sensor | {"kind": each}),
            "sensor_that_reads_high": (
                [name],
                sensor | {"kind": "scaled_sensor", "gain": random.uniform(1.5, 2.5)},
            ),
            "dead_sensor": ([name], sensor | {"kind": "zeroed_sensor"}),
            "sensor_that_sticks": ([name], sensor | later | {"kind": "stuck_sensor"}),
            "slow_leak": ([name], leak | {"diameter": slow_hole(robot, name)}),
            "two_on_a_channel": ([name, other], swap, offset if random.random() < 0.5 else leak),
            "weak_supply": (["rig"],),
            "supply_that_fails": (["rig"], later | {"kind": "shut_supply"}),
        }.get(each, ([name],))
        channels, joints = ([own for own in names if own not in parts] for names in (channels, joints))
        yield each, parts, *entries


def slow_hole(robot, name):
    """Returns the diameter of a hole by which a shut channel loses about a twentieth of its pressure in a second."""
    spec = robot.valves.specs[robot.valve_names.index(name)]
    wanted = spec["volume"] / ATMOSPHERE
    if robot.valves.has_water:
        wanted = (spec["water"]["compliance"] + spec["water"]["cushion"]) * np.sqrt(spec["rating"] / 4)
    return float(np.sqrt(0.05 * wanted / robot.valves.hole(1.0)))


def spoil(stand, kind, part):
    """Gives a rig one of the faults that a file cannot."""
    simulator, robot, hold = stand.simulator, stand.simulator.robot, stand.hold
    if kind == "kinked_hose":  # It passes a fifth of the flow, and at most that which fills it in 1.5 s.
        valve = simulator.faults.sound_valves[robot.valve_names.index(part)]
        most = valve["volume"] * valve["rating"] / (1.5 * ATMOSPHERE * (robot.valves.supply + ATMOSPHERE))
        for key in ("fill_conductance", "vent_conductance"):
            valve[key] = min(valve[key] / 5, np.inf if robot.valves.has_water else most)
        valve["water"]["resistance"] *= 5
    elif kind == "missing_muscle":  # It swells, but has come off its anchor.
        muscles = simulator.scene.muscles.muscles
        muscles["strength"][muscles["channel"] == robot.valve_names.index(part)] = 1e-6
    elif kind == "seized_joint":
        own = np.array(robot.joint_names) == part
        stand.hold = lambda joints, angles=None: hold(
            joints | own, None if angles is None else np.where(own, robot.stand, angles)
        )


class Witness:
    """Watches the simulator's truth for buckling, and for the highest pressure."""

    def __init__(self, stand):
        self.stand, self.highest, self.worst, self._last, self._ticks = stand, 0.0, 0.0, 0.0, 0
        advancing = stand.advancing
        stand.advancing = lambda: [*advancing(), Stage(python=self.look)]

    def look(self):
        simulator, lowest = self.stand.simulator, 0.0
        robot, angles, pressures = simulator.robot, simulator.truth.angles, simulator.truth.pressures
        pressures = pressures[: len(robot.muscles.pressures)]
        self.highest = max(self.highest, (pressures / robot.muscles.max_pressures).max())
        self._ticks += 1
        if self._ticks % 10:
            return
        limits = robot.skeleton.joints
        free = (angles > limits["lower"] + 0.02) & (angles < limits["upper"] - 0.02)
        free &= simulator.scene.drives["stiffness"] == 0
        for chain in robot.chains.values():
            if (own := np.flatnonzero(free[chain.joints])).size and pressures[chain.channels].max() > 1e4:
                statics = Statics(robot, chain, angles)
                now, vented = statics.at(pressures), statics.at(0 * pressures)
                margins = [np.linalg.eigvalsh(each.hessian[np.ix_(own, own)])[0] for each in (now, vented)]
                size = statics.at(0.4 * robot.muscles.max_pressures).stretch_stiffness or np.inf
                lowest = min(lowest, (margins[0] - min(margins[1], 0.0)) / size)
        self.worst, self._last = min(self.worst, max(lowest, self._last)), lowest


def rehearse(seed, is_rarer, files):
    """Returns what went wrong with one rig, the errors of its lags, and a few figures."""
    random = np.random.default_rng(seed)
    robot, dry = file_of(random, files)
    drawn = (
        rarer_faults_of(robot, random, [*RARER][seed % len(RARER)]) if is_rarer else faults_of(robot, random)
    )
    faults, changes = list(drawn), truth_of(robot, random)
    changes["sim.faults"] = [entry for _, _, *entries in faults for entry in entries]
    if any(kind == "weak_supply" for kind, *_ in faults):
        against = 0.0 if dry or robot.valves.has_water else robot.settings.seabed_pressure
        weak = random.uniform(0.05, 0.3) * robot.valves.specs["rating"].min() + against
        changes["valves.supply"] = f"{weak} Pa"
    truth = bathypod.robot.description.build_robot(robot.settings.overridden(changes=changes))
    witness = Witness(stand := simulated_stand(truth, robot, dry))
    for kind, parts, *_ in faults:
        spoil(stand, kind, parts[0])
    result = bathypod.commission(robot, dry=dry, plant=stand, operator=SimulatedOperator(stand))

    said = {name: set(each.faults) for name, each in (result.channels | result.joints).items()}
    said["imu"] = {each.code for each in result.problems if "imu" in each.code}
    struck = {part for _, parts, *_ in faults for part in parts}
    accused = [name for name, codes in said.items() if codes and name not in struck]
    accused += [] if faults or (result.ready and not result.problems) else ["the rig"]
    said["rig"], missed = {each.code for each in result.problems}, []
    for kind, parts, *entries in faults:
        if any(entry.get("start", 0) > result.duration - 5 for entry in entries):
            continue  # It came too late to be seen.
        found = [said.get(part, set()) & (CODES | RARER)[kind] for part in parts]
        if kind == "missing_muscle":  # A joint that falls shows only which muscles may be off.
            found = [any(each.code == "loose_muscle" and parts[0] in each for each in result.problems)]
        if not all(found) or (kind == "two_on_a_channel" and len(set.union(*found)) < 2):
            missed.append(kind)

    errors = []
    for index, channel in enumerate(result.channels.values()):
        for way in ("fill", "vent") if channel.fill_lag and not is_rarer else ():
            filed, true = robot.valves.specs[index], truth.valves.specs[index]
            lag = true[f"{way}_lag"]
            if len(robot.valves.switched):  # Their pulses are timed for the file's flow.
                lag = filed[f"{way}_lag"] * filed[f"{way}_conductance"] / true[f"{way}_conductance"]
            errors.append(abs(getattr(channel, f"{way}_lag") / lag - 1))
    is_late = (
        result.loop_delay is not None and abs(result.loop_delay - 0.01 - changes["sensors.delay"]) > 1e-6
    )
    valves = f"{robot.settings.valves.fluid} {robot.settings.valves.kind}"
    if missed or accused or witness.worst < -BUCKLED or max(errors, default=0) > 0.1 or is_late:
        print(
            f"{seed}: {robot.settings.source.stem}, {valves}, {'dry' if dry else 'as filed'}:",
            [f[:2] for f in faults],
        )
        print(
            f"    missed {missed}, accused {accused}, margin {witness.worst:.3f}, lags {max(errors, default=0):.0%}"
        )
        print(
            *(f"    {problem.code}: {problem}\n" for problem in result.problems if missed or accused),
            sep="",
            end="",
        )
    counts = {
        "rigs": 1,
        "faults": len(faults),
        "rigs with every fault named": not missed,
        "sound rigs": not faults,
        "sound rigs accused": bool(accused) and not faults,
        "faulty rigs with a sound part accused": bool(accused and faults),
        "faulty rigs called ready": bool(missed) and result.ready,
        "rigs buckled": witness.worst < -BUCKLED,
        "loop delays wrong": is_late,
        "muscle channels": len(robot.muscles.channel_names),
        "of those, told apart by eye": len(set(result.seen_by_eye) - set(robot.bellows_names)),
    }
    return counts, valves, errors, witness.highest


def main(first, rigs, rarer, robots):
    totals, errors, highest = Counter(), {}, 0.0
    for seed in range(first, first + rigs):
        counts, valves, own, most = rehearse(seed, rarer, robots)
        totals.update({key: int(count) for key, count in counts.items()})
        errors[valves], highest = errors.get(valves, []) + own, max(highest, most)
    print(*(f"{key}: {count}" for key, count in totals.items()), sep="\n")
    print(f"highest true pressure: {highest:.0%} of a rating")
    for valves, own in sorted(each for each in errors.items() if each[1]):
        within = np.mean(np.array(own) <= 0.1)
        print(
            f"{valves}: {len(own)} lags, {within:.1%} within 10 %, median {np.median(own):.1%}, worst {max(own):.0%}"
        )
    is_good = totals["rigs with every fault named"] >= 0.95 * rigs
    sys.exit(not rarer and (not is_good or totals["sound rigs accused"] > 0 or totals["rigs buckled"] > 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=7000)
    parser.add_argument("rigs", type=int, nargs="?", default=100)
    parser.add_argument("--rarer", action="store_true")
    parser.add_argument("--robots", nargs="+", help="files to draw from, in place of the bundled rigs")
    main(**vars(parser.parse_args()))
