"""The muscle robot and a bench chain, with every controller in the loop."""

import numpy as np
import pytest

from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import solve
from bathypod.control.safety.gate import State
from bathypod.loop.control_loop import ControlLoop, starting_simulator
from bathypod.loop.walk import walk
from bathypod.muscle.laws import is_overstretched
from bathypod.robot.description import load_robot
from bathypod.signals import Velocity
from bathypod.stability.statics import Statics
from bathypod.vectors import quaternion_rotation

MUSCLE = load_robot("muscle")
LEGS = [joint for leg in MUSCLE.legs for joint in leg.joints]
FLOORS = {name: chain.floor for name, chain in MUSCLE.settings.controller.chains.items()}


def statics_of(simulator, chain):
    up = quaternion_rotation(*simulator.root.orientation)[2]
    return Statics(simulator.robot, simulator.robot.chains[chain], simulator.scene.angles, up)


def run(loop, seconds, each=lambda tick: None):
    for _ in range(round(seconds * 100)):
        tick = loop.decide()
        each(tick)
        loop.plant.advance(tick.commands)
    return tick


@pytest.mark.parametrize(("speed", "depth"), [(0.1, 2), (0.2, 30)])
def test_it_walks_a_minute_at_its_command_close_to_its_targets_and_over_its_floors(speed, depth):
    rows, robot = [], load_robot("muscle", [f"water.depth={depth}"])
    result = walk(
        robot,
        Velocity(speed),
        60,
        [lambda tick, _: rows.append((tick.requests.positions, tick.sensors.positions))],
    )
    targets, angles = np.transpose(rows[600:], (1, 0, 2))[:, :, LEGS]
    assert result.speed == pytest.approx(speed, rel=0.15)
    assert all(result.min_margins[name] > floor for name, floor in FLOORS.items())
    assert np.sqrt(np.mean((angles - targets) ** 2)) < min(0.1, 0.3 * np.sqrt(targets.var(axis=0).mean()))
    for posture in angles[::100]:
        for chain in robot.chains.values():
            whole = robot.stand.copy()
            whole[LEGS] = posture
            assert not any(is_overstretched(m.record, m.length) for m in Statics(robot, chain, whole).muscles)


@pytest.mark.parametrize(("speed", "turn"), [(0.15, 0.05), (0.15, -0.05)])
def test_it_turns_both_ways(speed, turn):
    assert walk(MUSCLE, Velocity(speed, turn), 24).yaw_rate == pytest.approx(turn, rel=0.25)


def test_it_walks_with_delay_noise_and_weak_muscles():
    sensors = "{delay: 10 ms, angle_noise: 0.002, rate_noise: 0.02, pressure_noise: 2 kPa, orientation_noise: 0.005}"
    result = walk(load_robot("muscle", [f"sensors={sensors}", "sim.muscle_strength=0.9"]), Velocity(0.15), 24)
    assert result.speed == pytest.approx(0.15, rel=0.15)
    assert result.min_margin > 0


def test_halving_the_step_hardly_changes_its_speed():
    coarse, fine = (walk(load_robot("muscle", dt), Velocity(0.15), 16) for dt in ([], ["sim.dt=1 ms"]))
    assert fine.dt == coarse.dt / 2
    assert fine.speed == pytest.approx(coarse.speed, rel=0.03)


def test_it_stands_up_and_lies_down_by_its_muscles_and_its_neck_never_loses_its_margin():
    simulator = starting_simulator(MUSCLE)
    loop, neck = ControlLoop(MUSCLE, simulator), []
    lying = simulator.root.position[2]
    assert not simulator.sense().muscle_pressures.any()

    def watch(_):
        statics = statics_of(simulator, "neck")
        # Vented, the neck's weight gives it a trace of margin of either sign as the body tilts.
        neck.append(
            statics.at(simulator.scene.rigging.pressures).margin - min(statics.at(np.zeros(32)).margin, 0)
        )

    standing = run(loop, 5, watch)
    assert standing.state is State.ACTIVE
    assert standing.sensors.positions == pytest.approx(MUSCLE.stand, abs=0.04)
    assert standing.sensors.foot_forces.sum() == pytest.approx(MUSCLE.wet_weight, rel=0.1)
    assert not simulator.scene.drives["torque"].any()

    loop.gate.disarm()
    down = run(loop, 6, watch)
    assert down.state is State.DISARMED
    assert down.sensors.muscle_pressures == pytest.approx(0, abs=100)
    assert simulator.root.position[2] == pytest.approx(lying, abs=0.01)
    assert min(neck) > -1e-6


def test_its_muscles_displace_water():
    dry = load_robot("muscle", ["muscles=[]", "chains={}", "controller={}"])
    leg_muscle_at_rest = np.pi / 4 * 0.02**2 * 0.28 * 1025 * 9.81
    assert 24 * leg_muscle_at_rest < dry.wet_weight - MUSCLE.wet_weight < 2 * 24 * leg_muscle_at_rest


def test_the_neck_follows_its_posture_without_feedback_and_the_probe_its_aim():
    loop = ControlLoop(MUSCLE, starting_simulator(MUSCLE))
    posture, direction = {"neck1": 0.15, "neck2": -0.1, "neck3": 0.2}, np.array([0.3, -0.2, 1.0])
    loop.gait.set_posture(posture)
    loop.probe.aim(direction)
    tick = run(loop, 6)
    angles = [tick.sensors.positions[MUSCLE.joint_names.index(name)] for name in posture]
    assert angles == pytest.approx(list(posture.values()), abs=0.01)
    tip = solve(Actuator.from_settings(MUSCLE.settings.bellows), tick.sensors.bellows_pressures)
    assert tip.direction == pytest.approx(direction / np.linalg.norm(direction), abs=0.01)
    assert tick.tip.tip.position == pytest.approx(tip.position, abs=1e-5)


def test_the_scenario_buckles_the_neck_only_without_the_guard(bathypod):
    arguments = "walk", "--scenario", "buckle", "--duration", 8, "--json"
    off, on = bathypod(*arguments, "--no-guard").json, bathypod(*arguments).json
    assert off["scenario"]["final_deflection"] > 0.3
    assert off["scenario"]["deflection_at_warning"] < 0.1
    assert 0.005 < on["scenario"]["largest_deflection"] < 0.05
    assert on["scenario"]["final_deflection"] < 0.02
    assert "manual pressure" in on["scenario"]["gave_up"]
    assert on["min_margins"]["neck"] > FLOORS["neck"] > 0 > off["min_margin"]


def test_a_bench_chain_follows_postures_and_vents_slow_valves_without_buckling():
    """Venting all at once through these valves would pass through -0.2 N m/rad."""
    robot = load_robot(
        "chain", ["valves={vent_lag: 30 ms, channels: {tri: {vent_lag: 80 ms}}}", "chain.joint_damping=2e-3"]
    )
    simulator = starting_simulator(robot)
    loop, margins = ControlLoop(robot, simulator), []

    def watch(_):
        margins.append(statics_of(simulator, "chain").at(simulator.scene.rigging.pressures).margin)

    assert run(loop, 2.5, watch).sensors.muscle_pressures == pytest.approx(3e5, rel=1e-3)
    loop.gate.disarm()
    assert run(loop, 4, watch).state is State.DISARMED
    assert min(margins) > -1e-6

    loop.muscles.set_manual([])
    loop.gait.set_posture({"joint1": 0.1, "joint3": -0.15})
    assert loop.gate.arm() is None
    assert run(loop, 5).sensors.positions == pytest.approx([0.1, 0, -0.15], abs=0.005)
