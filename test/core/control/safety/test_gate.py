"""The gate's states and faults, with the simulator as the robot."""

import numpy as np
import pytest

from bathypod.control.safety.gate import SafetyGate, State
from bathypod.control.safety.supervisor import StoredLatch
from bathypod.devices.signals import Commands


def put(field, value, index=0):
    def spoil(signals):
        getattr(signals, field)[index] = value

    return spoil


def lose(field):
    return lambda signals: setattr(signals, field, None)


def test_it_commands_nothing_until_armed_and_then_starts_where_the_motors_are(bench):
    robot = bench("motor")
    robot.plant.place(angles=robot.robot.lie)
    robot.run(0.5)
    assert robot.gate.disarm() is None
    robot.run(0.1)
    assert all(commands == Commands() for commands in robot.commands)
    found = robot.plant.sense().positions
    robot.stand_up()
    sent = robot.sent("positions")
    assert sent[0] == pytest.approx(found, abs=0.01)
    assert sent[-1] == pytest.approx(robot.robot.stand, abs=0.01)
    # A half cosine over rise_time peaks at pi / 2 times the mean speed.
    assert np.abs(np.diff(sent, axis=0)).max() < 1.1 * np.pi / 2 * np.abs(sent[-1] - sent[0]).max() * 0.01 / 2


def test_a_rig_that_is_found_pressurised_is_taken_over_without_a_step(bench):
    rig = bench("chain")
    rig.plant.advance(Commands(muscle_pressures=np.array([4e5] * 6 + [1e5] * 2)))
    rig.run(0.5)
    rig.stand_up()
    sent = rig.sent("muscle_pressures")
    assert sent[0] == pytest.approx([4e5] * 6 + [1e5] * 2, rel=0.01)
    assert sent[-1] == pytest.approx(3e5, rel=1e-4)
    assert np.abs(np.diff(sent, axis=0)).max() < 0.02 * 5e5


def test_the_emergency_stop_latches_and_nothing_moves_until_it_is_reset_and_armed(bench):
    robot = bench("motor").stand_up()
    robot.speed = 0.2
    robot.run(1.0)
    robot.gate.estop()
    robot.run(0.2)
    assert "reset" in robot.gate.arm()
    assert "reset" in robot.gate.disarm()
    robot.gate.clear()
    robot.run(0.2)
    assert not np.ptp(robot.sent("positions", -41), axis=0).any()
    robot.speed = 0.0
    start = robot.stand_up().plant.root.position[0]
    robot.speed = 0.2
    robot.run(1.5)
    assert robot.plant.root.position[0] > start + 0.1


def test_an_emergency_stop_while_disarmed_prevents_arming(bench):
    rig = bench("bellows")
    rig.gate.estop()
    rig.run(0.05)
    assert "emergency stop" in rig.gate.arm()
    assert rig.commands[-1] == Commands()


def test_the_stored_latch_goes_by_the_robots_address_and_not_by_its_file(tmp_path):
    def latch(domain=7, namespace="/hardware", rehearsal=False):
        return StoredLatch(tmp_path, domain, namespace, rehearsal)

    latch().store(True)
    others = latch(domain=77), latch(namespace="/left/hardware"), latch(rehearsal=True)
    for other in others:
        assert not other.is_set
        other.store(False)
    assert latch().is_set
    latch().store(False)
    (tmp_path / "7-hardware-my_rig.estop").touch()
    assert latch().is_set
    latch().store(False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("overrides", "arms"),
    [((), False), (("safety.require_imu=false",), True), (("hardware.ros2_control.plugin=mock",), True)],
)
def test_a_walker_with_no_imu_arms_only_if_its_file_says_so(bench, overrides, arms):
    robot = bench("motor", *overrides)
    robot.gate, robot.spoil_sensors = SafetyGate(robot.robot, real=True), lose("imu")
    robot.tick()
    refusal = robot.gate.arm()
    assert (refusal is None) == arms
    assert "notice a fall" in (refusal or str(robot.gate.report()))


@pytest.mark.parametrize(
    ("valves", "refusal"),
    [
        ("{}", "no valves.fill_lag or valves.vent_lag for mono1_left"),
        ("{supply: 8 bar, fill_lag: 30 ms}", "no valves.vent_lag for mono1_left"),
        ("{channels: {mono: {fill_lag: 30 ms, vent_lag: 40 ms}}}", "for tri_left"),
        ("{fill_lag: 30 ms, vent_lag: 40 ms, channels: {tri: {vent_lag: 80 ms}}}", None),
    ],
)
def test_a_real_rig_arms_only_if_its_file_gives_the_lags_of_every_valve(bench, valves, refusal):
    rig = bench("chain", f"valves={valves}")
    assert rig.gate.arm() is None
    rig.gate = SafetyGate(rig.robot, real=True)
    rig.tick()
    assert refusal in rig.gate.arm() if refusal else rig.gate.arm() is None


@pytest.mark.parametrize(
    ("name", "hook", "spoil", "cause"),
    [
        ("motor", "spoil_sensors", put("positions", np.nan), "no finite value for lf_hip"),
        ("motor", "spoil_sensors", put("positions", 28.6), "lf_hip at 28.6 rad"),
        ("motor", "spoil_sensors", lose("imu"), "imu/data"),
        ("motor", "spoil_requests", lose("positions"), "joint_targets is stale"),
        ("motor", "spoil_requests", put("positions", np.inf), "joint_targets has a value"),
        ("chain", "spoil_sensors", lose("muscle_pressures"), "muscles/pressures is stale"),
        ("chain", "spoil_sensors", put("muscle_pressures", np.nan, 7), "no finite value for tri_right"),
        ("chain", "spoil_sensors", put("muscle_pressures", 5.6e5), "over-pressure: 560 kPa in mono1_left"),
        ("chain", "spoil_requests", lose("muscle_pressures"), "muscles/pressure_requests is stale"),
        ("chain", "spoil_requests", put("muscle_pressures", np.nan), "muscles/pressure_requests has a value"),
        (
            "bellows",
            "spoil_sensors",
            put("bellows_pressures", 2e6, 1),
            "over-pressure: 2000 kPa in bellows_b",
        ),
        ("bellows", "spoil_requests", lose("bellows_pressures"), "bellows/pressure_requests is stale"),
    ],
)
def test_each_fault_holds_the_last_commands_within_a_fifth_of_a_second(bench, name, hook, spoil, cause):
    robot = bench(name).stand_up()
    field = {"motor": "positions", "chain": "muscle_pressures", "bellows": "bellows_pressures"}[name]
    before = robot.sent(field)[-1]
    setattr(robot, hook, spoil)
    assert robot.run_until(State.HOLDING) < 0.17
    assert cause in robot.gate.fault
    robot.gate.clear()
    assert cause in robot.gate.arm()
    setattr(robot, hook, lambda _: None)
    robot.run(0.1)
    assert robot.gate.state is State.HOLDING
    assert robot.sent(field)[-1] == pytest.approx(before, rel=1e-3)


def test_lost_requests_are_bridged_and_unused_fields_may_hold_anything(bench):
    robot = bench("motor").stand_up()
    robot.spoil_requests = lambda requests: len(robot.commands) % 10 and lose("positions")(requests)
    robot.spoil_sensors = lambda sensors: (put("velocities", np.nan)(sensors), lose("efforts")(sensors))
    robot.run(1.0)
    assert robot.gate.state is State.ACTIVE


def test_a_gate_that_was_itself_held_up_does_not_carry_on(bench):
    robot = bench("motor").stand_up()
    for _ in range(30):
        robot.plant.advance(Commands())
    robot.tick()
    assert "safety_gate itself" in robot.gate.fault


def test_it_runs_on_with_a_seventh_of_its_ticks_lost_but_arms_only_well_clear_of_a_stop(bench):
    robot = bench("motor").stand_up()
    for _ in range(60):
        robot.plant.advance(robot.commands[-1])
        robot.run(0.06)
    assert robot.gate.state is State.ACTIVE
    robot.gate.estop()
    robot.tick()
    robot.gate.clear()
    assert "of the ticks are lost" in robot.gate.arm()
    robot.run(0.5)
    assert robot.gate.arm() is None


def test_requests_are_kept_within_ratings_ranges_and_speeds(bench):
    rig = bench("chain").stand_up()
    rig.spoil_requests = put("muscle_pressures", [9e9, -1e5], slice(2))
    rig.tick()
    assert rig.commands[-1].muscle_pressures[:2].tolist() == [5e5, 0.0]
    robot = bench("motor").stand_up()
    robot.spoil_requests = put("positions", 100.0)
    robot.run(0.3)
    hip = robot.sent("positions", -31)[:, 0]
    assert hip[-1] == 1.5
    assert np.diff(hip).max() == pytest.approx(8.0 * 0.01)


def test_a_held_bellows_is_not_dropped_by_arming_again(bench):
    rig = bench("bellows").stand_up()
    rig.control.probe.aim((0.5, 0.0, 1.0))
    rig.run(1.0)
    rig.gate.estop()
    rig.run(0.1)
    rig.gate.clear()
    sent = rig.stand_up().sent("bellows_pressures")
    assert sent.max() > 2e5
    assert np.abs(np.diff(sent, axis=0)).max() < 1.01 * 1.5e6 * 0.01
