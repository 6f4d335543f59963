"""Physical faults from `sim.faults`: how soon the gate names them, and what it then does."""

import numpy as np
import pytest

from bathypod.control.safety.gate import SafetyGate, State
from bathypod.devices.signals import Commands
from bathypod.experiments.bench import bench as run_bench
from bathypod.experiments.walk import walk
from bathypod.muscle.laws import enclosed_volume
from bathypod.robot.description import load_robot
from bathypod.stability.statics import Statics

NOISE = "sensors={delay: 10 ms, angle_noise: 0.002, rate_noise: 0.02, pressure_noise: 2 kPa, orientation_noise: 0.005}"


def faults(*given):
    return f"sim.faults=[{', '.join(f'{{kind: {fault}}}' for fault in given)}]"


@pytest.mark.parametrize(
    ("name", "speed", "fault", "within", "cause"),
    [
        ("muscle", 0.2, "burst, channel: lf_knee_extensor", 0.3, "lf_knee_extensor has burst"),
        ("muscle", 0.2, "leak, channel: rh_hip_flexor", 2, "rh_hip_flexor leaks"),
        ("muscle", 0.2, "shut_supply", 2, "supply is shut"),
        ("muscle", 0.0, "shut_supply", 2, "supply is shut"),
        ("muscle", 0.2, "frozen_encoder, joint: lf_knee", 2, "encoder of lf_knee is frozen"),
        ("muscle", 0.0, "frozen_encoder, joint: neck2", 2, "encoder of neck2 is frozen"),
        ("motor", 0.2, "frozen_encoder, joint: rh_hip", 2, "encoder of rh_hip is frozen"),
        ("motor", 0.2, "dead_motors", 2, "controller is absent"),
        ("motor", 0.0, "limp_motors", 2, "no power"),
        ("motor", 0.2, "lost_ticks", 2, "ticks are lost"),
    ],
)
def test_each_fault_is_named_in_time_and_is_an_answer(name, speed, fault, within, cause):
    result = walk(load_robot(name, [NOISE, faults(f"{fault}, start: 5")]), speed, duration=8)
    assert 5 < result.stopped_at < 5 + within
    assert cause in result.fault
    assert (result.state, result.speed) == ("holding", None)
    assert any(cause in problem for problem in result.problems)


def test_a_supply_that_the_depth_has_used_up_is_not_taken_for_a_leak():
    """Of 5 bar, 30 m of sea water take 1025 * 9.81 * 30 Pa, and the chain asks for 3 bar."""
    deep = ["valves.supply=5 bar", "water={density: 1025, depth: 30}", "gravity=9.81"]
    assert "too weak at this depth: it can fill" in (
        fault := run_bench(load_robot("chain", deep), duration=3).fault
    )
    assert "only to 198 kPa" in fault


@pytest.mark.parametrize("name", ["motor", "muscle"])
def test_a_fall_stops_the_legs_within_three_tenths_of_a_second(name):
    tilted = []

    def watch(_, simulator):
        if abs(simulator.root.rpy[0]) > 1.0:
            tilted.append(simulator.time)

    result = walk(load_robot(name, [faults("capsize, start: 4")]), 0.2, duration=8, observers=[watch])
    assert result.fell
    assert "fallen over" in result.fault
    assert 0 < result.stopped_at - tilted[0] < 0.3


@pytest.mark.parametrize("fault", ["zeroed_sensor, joint: rh_ankle", "reversed_sensor, joint: lf_hip"])
def test_a_false_angle_drags_no_motor_after_it_while_it_holds_or_lies_down(bench, fault):
    robot = bench("motor", faults(f"{fault}, sensor: encoders, start: 4")).stand_up()
    standing, robot.speed = robot.height, 0.2
    robot.run_until(State.HOLDING)
    assert "its reading jumped" in robot.gate.fault
    robot.run(2.0)
    assert not np.ptp(robot.sent("positions", -200), axis=0).any()
    assert robot.height > 0.8 * standing
    since = len(robot.commands) - 1
    robot.gate.disarm()
    robot.run_until(State.DISARMED)
    assert np.abs(np.diff(robot.sent("positions", since), axis=0)).max() < 0.02
    assert robot.plant.truth.angles == pytest.approx(robot.robot.lie, abs=0.1)


def test_it_does_not_arm_upside_down(bench):
    robot = bench("motor", faults("capsize"))
    assert "fallen over" in robot.gate.arm()
    assert robot.commands == [Commands()]


@pytest.mark.parametrize("name", ["motor", "muscle"])
def test_a_rough_noisy_walk_and_the_way_down_give_no_false_stop(bench, name):
    robot = bench(name, NOISE, "seabed.roughness=3 cm", "seabed.slope=8 deg").stand_up()
    robot.speed = 0.2
    robot.run(20)
    assert robot.gate.disarm() is None
    robot.run_until(State.DISARMED)
    assert robot.gate.fault is None


@pytest.mark.parametrize("channel", ["mono1_left", "mono2_right", "mono"])
def test_for_a_leak_it_lowers_the_long_pair_where_holding_would_buckle_the_chain(bench, channel):
    margins = {}
    for relieved in (True, False):
        rig = bench("chain", faults(f"leak, channel: {channel}, start: 2.5")).stand_up()
        rig.run_until(State.HOLDING)
        held, found = rig.commands[-2], []
        if not relieved:
            rig.spoil_commands = lambda _, held=held: held
        rig.run(0.2)
        for _ in range(60):
            rig.run(0.1)
            found.append(rig.margin("chain"))
        margins[relieved] = min(found)
        assert (rig.sent("muscle_pressures", -600) <= held.muscle_pressures * 1.001).all()
    assert margins[True] > -0.005  # Which is no margin at all, once the muscles are empty.
    assert margins[False] < -0.05


def test_a_leak_is_relieved_under_the_emergency_stop_too(bench):
    rig = bench("chain", faults("leak, channel: mono, start: 3")).stand_up()
    rig.gate.estop()
    rig.run(4)
    assert rig.gate.fault == "emergency stop"
    assert rig.margin("chain") > 0


def test_a_chain_that_a_burst_has_folded_is_vented():
    result = run_bench(load_robot("chain", [faults("burst, channel: mono1_right, start: 3")]), duration=5)
    assert max(result.final_pressures.values()) < 1e3


def test_an_encoder_that_freezes_unseen_does_not_wind_the_chain_away():
    """It stops while the chain is pushed a little. With no noise and a steady target, the gate cannot know."""
    push = "scenarios.push={nudge: {joint: joint2, torque: 0.003, start: 3, duration: 1}}"
    robot = load_robot("chain", [push, "scenario=push", faults("frozen_encoder, joint: joint2, start: 3.3")])
    assert np.abs(run_bench(robot, duration=30).final_angles).max() < 0.1


def test_a_guarded_chain_that_lies_on_a_stop_is_a_fault():
    push = "scenarios.push={nudge: {joint: joint2, torque: 0.4, start: 3, duration: 5}}"
    result = run_bench(load_robot("chain", [push, "scenario=push"]), duration=6)
    assert "from its target: its muscles cannot hold it" in result.fault


def test_a_supply_that_opens_after_arming_throws_no_leg(bench):
    fastest = {}
    for opens in (0.01, 0.2, 3.0):
        robot, rates = bench("muscle", faults(f"shut_supply, duration: {opens}")), []
        robot.gate.arm()
        for _ in range(400):
            robot.tick()
            rates.append(np.abs(robot.plant.sense().velocities).max())
        fastest[opens] = max(rates)
    assert "supply is shut" in robot.gate.fault
    assert max(fastest.values()) < 1.5 * fastest[0.01]


@pytest.mark.parametrize("late", [0.5, 4.0])
def test_a_controller_that_comes_late_finds_a_command_near_its_joints(bench, late):
    robot = bench("motor", faults(f"dead_motors, duration: {1 + late}"))
    robot.plant.place(angles=robot.robot.lie)
    robot.run(1.0)
    robot.gate.arm()
    robot.run(late - 0.02)
    assert np.abs(robot.commands[-1].positions - robot.plant.truth.angles).max() < 0.15
    robot.run(3.0)
    assert robot.gate.state is (State.ACTIVE if late < 1 else State.HOLDING)


def test_motors_that_lose_their_power_under_the_emergency_stop_do_not_jump_when_it_returns(bench):
    robot = bench("motor", faults("limp_motors, start: 2")).stand_up()
    robot.gate.estop()
    robot.run(5.0)
    assert np.abs(robot.plant.truth.angles - robot.robot.stand).max() > 1
    assert np.abs(robot.commands[-1].positions - robot.plant.truth.angles).max() < 0.15


@pytest.mark.parametrize("name", ["chain", "muscle"])
def test_a_new_gate_never_calls_a_pressurised_robot_disarmed_and_vents_it_when_asked(bench, name):
    robot = bench(name).stand_up()
    robot.gate = SafetyGate(robot.robot)
    assert robot.gate.state is State.WAITING
    robot.run(0.5)
    assert (robot.gate.state, robot.commands[-1]) == (State.HOLDING, Commands())
    assert "found pressurised" in str(robot.gate.report())
    assert robot.gate.disarm() is None
    robot.run_until(State.DISARMED)
    assert robot.pressures.max() < 6e3


def test_after_a_stop_a_command_that_never_ceased_does_not_walk_but_a_fresh_one_does(bench):
    robot = bench("motor").stand_up()
    robot.speed = 0.2
    robot.run(2.0)
    robot.gate.estop()
    robot.run(0.1)
    robot.gate.clear()
    start = robot.stand_up().plant.root.position[0]
    robot.run(3.0)
    assert robot.plant.root.position[0] == pytest.approx(start, abs=0.02)
    for robot.speed, seconds in ((0.0, 0.01), (0.2, 3.0)):
        robot.run(seconds)
    assert robot.plant.root.position[0] > start + 0.3


def test_a_leak_too_slow_to_notice_is_said_to_be_and_costs_its_air():
    """After t seconds, at a quarter of the rating, it takes t / (time fill_lag) of the channel's air each second."""
    used, robot = [], load_robot("chain", [faults("leak, channel: tri_left, start: 3, time: 1000")])
    result = run_bench(robot, duration=13, observers=[lambda tick, _: used.append(tick.sensors.air)])
    muscle = Statics(robot, robot.chains["chain"], robot.stand).muscles[6]
    quarter, volume = robot.muscles.max_pressures[6] / 4, enclosed_volume(muscle.record, muscle.length, 3e5)
    # A choked hole's flow goes as the absolute pressure.
    litres = (
        1e3
        * (volume + 0.5 * np.pi / 4 * 0.004**2)
        * quarter
        / 101_325
        * (3e5 + 101_325)
        / (quarter + 101_325)
    )
    assert used[-1] - used[300] == pytest.approx(litres * 10**2 / 2 / (1000 * 0.03), rel=0.05)
    assert "did not notice the leak" in result.problems[0]


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("chain", "leak", "sim.faults.0.channel: is missing"),
        ("chain", "burst, channel: trii", "did you mean 'tri'"),
        ("chain", "shut_supply, joint: joint1", "has no use for it"),
        ("chain", "capsize", "no free body"),
        ("chain", "dead_motors", "no motors"),
    ],
)
def test_a_fault_that_cannot_happen_is_refused(bathypod, name, fault, message):
    outcome = bathypod("bench", name, "--set", faults(fault))
    assert outcome.code == 2
    assert message in outcome.err
