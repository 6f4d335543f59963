"""Holding, lying down and venting, judged by what the simulated robot really does."""

from dataclasses import replace

import numpy as np
import pytest

from bathypod.control.safety.gate import State, shutdown_limit
from bathypod.devices.signals import Commands

SLOW_LONG_PAIR = "valves.channels.tri.vent_lag=0.3"


def go_blind(robot):
    """Every sensor and every controller is lost."""

    def forget(signals):
        for field in ("muscle_pressures", "bellows_pressures"):
            setattr(signals, field, None)

    def no_sensors(sensors):
        forget(sensors)
        sensors.positions[:], sensors.velocities, sensors.imu = np.nan, None, None

    robot.spoil_sensors = no_sensors
    robot.spoil_requests = lambda requests: (forget(requests), setattr(requests, "positions", None))


@pytest.mark.parametrize("name", ["motor", "muscle"])
@pytest.mark.parametrize("walked", [2.0, 2.3])
def test_struck_blind_in_mid_stride_it_stays_up_and_then_lies_down_gently(bench, name, walked):
    robot = bench(name).stand_up()
    standing, robot.speed = robot.height, 0.15
    robot.run(walked)
    go_blind(robot)
    robot.run(2.0)
    assert robot.gate.state is State.HOLDING
    assert robot.height > 0.8 * standing
    assert np.abs(robot.plant.root.rpy[:2]).max() < 0.5  # It leans onto the foot that was lifted.

    sinking, since = [], len(robot.commands) - 1
    assert robot.gate.disarm() is None
    end = State.WAITING if name == "muscle" else State.DISARMED
    took = robot.run_until(end, lambda: sinking.append(-robot.plant.root.velocity[2]))
    robot.run(0.3)
    assert took < shutdown_limit(robot.robot)
    assert max(sinking) < 0.6
    assert robot.height < 0.65 * standing
    assert np.abs(robot.plant.root.rpy[:2]).max() < 0.1
    assert robot.commands[-1] == Commands()
    if name == "muscle":
        assert np.abs(np.diff(robot.sent("muscle_pressures", since), axis=0)).max() < 6e4
        assert robot.pressures.max() < 1e3
        assert "no reading shows that the robot has vented" in robot.gate.left_behind()
        robot.gate.disarm()  # As Ctrl-C would. The pressures that it last read must not come back.
        robot.run(0.1)
        assert robot.commands[-10:] == [Commands()] * 10
        robot.spoil_sensors = lambda _: None
        robot.tick()
    assert (robot.gate.state, robot.gate.left_behind()) == (State.DISARMED, None)


def test_the_last_command_is_zero_even_if_the_pressures_already_read_as_vented(bench):
    robot = bench("bellows", "valves.vent_lag=1 ms", "monitor.vented_pressure=50 kPa").stand_up()
    robot.control.probe.aim(np.array([0.0, -0.3, 1.0]))
    robot.run(2.0)
    robot.gate.disarm()
    robot.run_until(State.DISARMED)
    assert robot.sent("bellows_pressures").max() > 1e5
    assert not robot.sent("bellows_pressures")[-1].any()


def test_a_vented_leg_collapses_which_is_why_a_safe_stop_holds(bench):
    robot = bench("muscle").stand_up()
    standing = robot.height
    robot.spoil_commands = lambda commands: replace(commands, muscle_pressures=0 * commands.muscle_pressures)
    robot.run(2.0)
    assert robot.height < 0.65 * standing


@pytest.mark.parametrize("blind", [False, True])
def test_venting_keeps_the_margin_where_opening_every_valve_does_not(bench, blind):
    margins = {}
    for ordered in (True, False):
        rig, found = bench("chain", SLOW_LONG_PAIR).stand_up(), []
        rig.run(1.0)
        if blind:
            go_blind(rig)
        if not ordered:
            rig.spoil_commands = lambda _: Commands(muscle_pressures=np.zeros(8))
        rig.gate.disarm()
        end = State.WAITING if blind else State.DISARMED
        rig.run_until(end, lambda rig=rig, found=found: found.append(rig.margin("chain")))
        margins[ordered] = min(found)
        assert rig.pressures.max() < 6e3
    assert margins[False] < -0.1
    assert margins[True] > -0.005


@pytest.mark.parametrize(("name", "setting"), [("muscle", "water.density=0"), ("chain", "valves.vent_lag=2")])
def test_sound_valves_vent_a_robot_that_is_too_heavy_for_its_legs_and_however_slow_they_are(
    bench, name, setting
):
    robot = bench(name, setting)
    robot.gate.arm()
    robot.run(5.0)
    robot.gate.disarm()
    robot.run_until(State.DISARMED, limit=shutdown_limit(robot.robot))
    assert robot.pressures.max() < 5e3


def test_a_stuck_valve_is_named_and_what_steadies_its_chain_stays_full(bench):
    rig = bench("chain", "safety.vent_timeout=0.5").stand_up()
    rig.spoil_commands = lambda commands: Commands(muscle_pressures=np.r_[commands.muscle_pressures[:7], 3e5])
    rig.gate.disarm()
    assert rig.run_until(State.HOLDING) < shutdown_limit(rig.robot)
    assert "tri_right does not vent" in rig.gate.fault
    assert "may still hold air" in rig.gate.left_behind()
    assert rig.margin("chain") > -0.005


def test_a_sensor_offset_does_not_keep_it_from_venting_but_it_does_not_claim_to_be_vented(bench):
    rig = bench("chain", "safety.vent_timeout=0.5").stand_up()
    rig.spoil_sensors = lambda sensors: np.add.at(sensors.muscle_pressures, 0, 2e4)
    rig.gate.disarm()
    rig.run_until(State.HOLDING)
    assert "mono1_left does not vent: it reads 20 kPa" in rig.gate.fault
    assert rig.pressures.max() < 1e3


def test_a_sensor_that_reads_far_too_much_does_not_make_disarming_fill_its_muscle(bench):
    rig = bench("chain").stand_up()
    rig.spoil_sensors = lambda sensors: sensors.muscle_pressures.put(0, 1e8)
    rig.run_until(State.HOLDING)
    rig.gate.disarm()
    rig.run(2.0)
    assert rig.sent("muscle_pressures").max() < 3.01e5


def test_the_emergency_stop_also_halts_the_way_down(bench):
    robot = bench("motor").stand_up()
    robot.gate.disarm()
    robot.run(1.0)
    assert "lowering" in robot.gate.arm()
    robot.gate.estop()
    robot.run(0.2)
    assert not np.ptp(robot.sent("positions", -21), axis=0).any()


def test_slow_joints_reach_the_lying_pose_before_it_lets_go(bench):
    robot = bench("motor", "safety.rise_time=0.1").stand_up()
    robot.gate.disarm()
    robot.run_until(State.DISARMED)
    assert robot.sent("positions")[-1] == pytest.approx(robot.robot.lie, abs=0.01)


@pytest.mark.parametrize("name", ["motor", "muscle"])
def test_no_measurement_breaks_a_controller_or_gets_a_wild_command_past_the_gate(bench, name):
    robot, random = bench(name).stand_up(), np.random.default_rng(0)
    sense, robot.speed = robot.plant.sense, 0.1

    def babble():
        sensors = sense()
        for values in (sensors.positions, sensors.velocities, sensors.muscle_pressures):
            if values is not None:
                values[random.integers(len(values))] = random.choice([np.nan, 9e8, -9e8, 50.0, 0.0])
        return sensors

    robot.plant.sense = babble
    robot.run(0.5)
    assert robot.gate.state is State.HOLDING
    robot.gate.disarm()
    robot.run(1.0)
    robot.plant.sense = sense
    robot.run_until(State.DISARMED)
    sent = robot.sent("positions" if name == "motor" else "muscle_pressures")
    assert np.abs(sent).max() <= (2.6 if name == "motor" else 6e5)
    robot.gate.clear()
    assert robot.stand_up().gate.state is State.ACTIVE
