"""`commission` on simulated rigs, whose faults and valves it is not told of."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bathypod
from bathypod import ComputationError, InputError, Simulator, commission, load_robot
from bathypod.base.stages import Stage
from bathypod.cli.main import main
from bathypod.commissioning import procedure
from bathypod.commissioning.commission import simulated_stand
from bathypod.commissioning.rehearsal import SimulatedOperator
from bathypod.loop import real

NOISE = {"sensors.pressure_noise": "1 kPa", "sensors.angle_noise": 0.002}
PAIR = ["short1_left", "short2_right"]


def faults_in(result):
    return {name: each.faults for name, each in (result.channels | result.joints).items() if each.faults}


class Watched:
    """A rehearsal of the neck, with a row of the true pressures and of the commands for each tick."""

    def __init__(self, each_tick=lambda time: None, overrides=None, name="neck"):
        self.robot, self.rows, self.sent = load_robot(name, overrides), [], []
        self.stand = stand = simulated_stand(self.robot, self.robot)
        self.operator, advancing = SimulatedOperator(stand), stand.advancing()

        def note():
            self.rows.append(stand.simulator.truth.pressures.copy())
            self.sent.append(stand.bus.commands.given.any())
            each_tick(stand.clock.item())

        stand.advancing = lambda: [*advancing, Stage(python=note)]

    def run(self):
        return commission(self.robot, plant=self.stand, operator=self.operator)


def test_it_measures_valves_and_a_delay_that_the_file_does_not_know_and_saves_them():
    hidden = {"valves.fill_lag": "55 ms", "valves.channels.long.vent_lag": "90 ms", "sensors.delay": "20 ms"}
    result = commission("neck", rehearse=load_robot("neck", hidden | NOISE))
    assert result.ready
    assert (result.problems, result.seen_by_eye) == ([], [])
    assert result.loop_delay == pytest.approx(0.03)
    specs = result.robot.valves.specs
    assert specs["fill_lag"] == pytest.approx(0.055, rel=0.05)
    assert specs["vent_lag"] == pytest.approx([0.04] * 6 + [0.09] * 2, rel=0.05)
    assert result.robot.settings.sensors.delay == pytest.approx(0.02)


def test_it_measures_the_flow_of_solenoids_and_the_size_of_a_leak():
    given = {"valves.kind": "solenoid", "valves.nominal_flow": "1.2 L/min"}
    leak = {"kind": "leak", "channel": "long_left", "diameter": "0.06 mm"}
    truth = load_robot("neck", given | NOISE | {"valves.nominal_flow": "0.8 L/min", "sim.faults": [leak]})
    result = commission("neck", given, rehearse=truth)
    assert faults_in(result) == {"long_left": ["leak"]}
    assert result.channels["long_left"].leak == pytest.approx(6e-5, rel=0.15)
    assert result.robot.valves.nominal_flows[:6] * 6e4 == pytest.approx(0.8, rel=0.1)


def test_the_saved_file_mends_a_miswired_rig_so_that_it_takes_its_posture(tmp_path):
    faults = [
        {"kind": "swapped_hoses", "channels": PAIR},
        {"kind": "swapped_hoses", "channels": ["short3_left", "long_right"], "with_sensors": False},
        {"kind": "reversed_encoder", "joint": "joint2"},
        {"kind": "encoder_offset", "joint": "joint2", "angle": 0.3},
        {"kind": "pressure_offset", "channel": "short1_left", "pressure": "-20 kPa"},
    ]
    broken, posture = load_robot("neck", {"sim.faults": faults}), [0.1, -0.1, 0.1]
    assert bathypod.bench(broken, posture=posture, duration=4).problems
    result = commission(broken, rehearse=True)
    assert result.ready
    assert result.channels["short1_left"].valve == result.channels["short1_left"].sensor == "short2_right"
    result.save(file := tmp_path / "mended.yaml")
    for overrides in ({}, {"sim.faults": []}):
        run = bathypod.bench(file, posture=posture, duration=6, overrides=overrides)
        assert run.problems == []
        assert run.final_angles == pytest.approx(posture, abs=0.03)
    assert commission(file, rehearse=True).problems == []


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ({"kind": "stuck_open"}, ["stuck_open"]),
        ({"kind": "stuck_shut"}, ["dead_valve"]),
        ({"kind": "stuck_shut", "valve": "vent"}, ["stuck_vent"]),
        ({"kind": "scaled_sensor", "sensor": "pressures", "gain": 0.7}, ["wrong_scale"]),
    ],
)
def test_it_names_a_fault_of_solenoids_that_no_file_can_mend(fault, codes):
    faults = [fault | {"channel": "short2_left"}]
    result = commission("neck", NOISE | {"valves.kind": "solenoid", "sim.faults": faults}, rehearse=True)
    assert faults_in(result) == {"short2_left": codes}
    assert not result.ready


SENSOR = {"sensor": "pressures", "channel": "upper_left"}


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (SENSOR | {"kind": "stuck_sensor", "start": 30}, {"upper_left": ["stuck_vent"]}),
        (
            SENSOR | {"kind": "scaled_sensor", "gain": 2, "channel": "lower_right"},
            {"lower_right": ["wrong_scale"]},
        ),
        ({"kind": "frozen_encoder", "joint": "joint2", "start": 20}, {"joint2": ["stuck_joint"]}),
        (
            {"kind": "scaled_sensor", "sensor": "encoders", "joint": "joint2", "gain": 57},
            {"joint2": ["unsound_encoder"]},
        ),
    ],
)
def test_a_sensor_that_fails_gets_no_neighbour_accused(fault, named):
    assert faults_in(commission("rig", {"sim.faults": [fault]}, rehearse=True)) == named


@pytest.mark.parametrize(
    "hidden", [{"valves.supply": "1.2 bar"}, {"sim.faults": [{"kind": "shut_supply", "start": 29}]}]
)
def test_a_supply_that_is_weak_or_fails_gets_no_channel_accused(hidden):
    result = commission("rig", rehearse=load_robot("rig", hidden))
    assert [problem.code for problem in result.problems] == ["weak_supply"]


def test_it_names_a_muscle_that_is_off_its_anchor():
    rig = Watched(name="rig")
    rig.stand.simulator.scene.muscles.muscles["strength"][0] = 1e-6
    (problem,) = rig.run().problems
    assert problem.code == "loose_muscle"
    assert "upper_left" in problem


def test_a_scale_that_all_the_sensors_share_ends_the_run():
    faults = [{"kind": "scaled_sensor", "sensor": "pressures", "gain": 0.58}]
    result = commission("neck", {"valves.kind": "solenoid", "sim.faults": faults}, rehearse=True)
    assert {problem.code for problem in result.problems} == {"wrong_scale"}
    assert not result.ready


def test_a_channel_that_fails_the_gauge_is_given_no_more_pressure():
    fault = {"kind": "scaled_sensor", "sensor": "pressures", "channel": "short1_left", "gain": 0.5}
    rig = Watched(overrides={"valves.kind": "solenoid", "sim.faults": [fault]})
    assert faults_in(rig.run()) == {"short1_left": ["wrong_scale"]}
    assert np.max(rig.rows / rig.robot.muscles.max_pressures) < 0.6  # A step would take it to 0.4 / 0.5.


@pytest.mark.parametrize("where", [{}, {"channel": "upper_right"}])
def test_solenoids_do_not_overfill_behind_sensors_whose_psi_are_taken_for_kilopascals(where):
    fault = {"kind": "scaled_sensor", "sensor": "pressures", "gain": 1 / 6.895, **where}
    rig = Watched(name="rig", overrides={"sim.faults": [fault]})
    assert {problem.code for problem in rig.run().problems} == {"wrong_scale"}
    assert np.max(rig.rows / rig.robot.muscles.max_pressures) < 0.5  # Its ceiling would be 2.8 ratings.


def test_a_chain_that_would_fall_when_vented_is_tied_first():
    rig = Watched(overrides={"chain.mount": "upright"})
    assert rig.run().ready
    assert np.abs(rig.stand.simulator.truth.angles).max() < 0.2


def test_steps_of_water_do_not_hammer_a_muscle_that_is_slack_at_low_pressure(monkeypatch):
    rig, stepped = Watched(name="muscle-water"), []

    def step_only_a_knee(own, channel, *sizes, step=procedure.step):
        if own.names[channel] == "lf_knee_extensor":
            start = len(rig.rows)
            step(own, channel, *sizes)
            stepped.extend(np.array(rig.rows[start:])[:, channel] / own.specs["rating"][channel])
            raise KeyboardInterrupt
        return own.sample(0.01)

    monkeypatch.setattr(procedure, "step", step_only_a_knee)
    with pytest.raises(KeyboardInterrupt):
        rig.run()
    assert 0.35 < max(stepped) < 0.45


def test_a_muscle_that_bursts_on_the_way_is_given_no_size_of_hole():
    faults = [{"kind": "burst", "channel": "upper_left", "start": 20}]
    channel = commission("rig", {"sim.faults": faults}, rehearse=True).channels["upper_left"]
    assert (channel.faults, channel.leak) == (["leak"], None)


def test_a_dry_run_that_finds_no_board_says_which_firmware_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(real, "_FIRST_READINGS", 0.0)
    port = {"hardware.regulators.serial.boards.main.port": str(tmp_path / "none")}
    wet = {"water.density": 1000, "hardware.regulators.depth": 2}
    with pytest.raises(ComputationError, match=r"--set hardware\.regulators\.depth=0"):
        commission("rig", port | wet, dry=True, operator=object())


def test_it_finds_the_imus_mounting_and_the_file_turns_the_readings_back():
    rpy = [np.pi, 0.0, np.pi / 2]
    robot = load_robot("motor", {"sim.faults": [{"kind": "turned_imu", "rpy": rpy}]})
    assert Simulator(robot).sense().imu.linear_acceleration[2] < 0
    mended = commission(robot, rehearse=True).robot
    mount = mended.skeleton.links["mounted_imu"].rotation
    assert mount == pytest.approx(Rotation.from_euler("xyz", rpy).as_matrix(), abs=1e-3)
    assert abs(Simulator(mended).sense().imu.orientation[3]) == pytest.approx(1, abs=1e-3)


def test_it_sends_nothing_until_it_is_armed_and_stays_under_its_ceiling():
    rig = Watched()
    answer = rig.operator.answer
    rig.operator.answer = lambda: answer() if rig.stand.clock.item() > 1 else ""
    rig.run()
    assert np.argmax(rig.sent) >= 100
    assert 0.35 < np.max(rig.rows / rig.robot.muscles.max_pressures) < 0.42


@pytest.mark.parametrize("at", [9.5, 20.0, 55.0])
def test_ctrl_c_vents_the_long_muscles_before_those_that_steady_them(at):
    presses = [at + 0.5, at]

    def press(time):
        if presses and time > presses[-1] and presses.pop():
            raise KeyboardInterrupt

    rig = Watched(press)
    with pytest.raises(KeyboardInterrupt):
        rig.run()
    rows = np.array(rig.rows)[round(at * 100) :]
    assert rows[-1].max() < 5e3
    has_long = rows[:, 6:].max(axis=1) > 1e4
    assert has_long.any() == (at >= 20)
    assert (rows[has_long, :6] > 4e4).all()


def test_a_rig_that_is_found_under_pressure_is_vented_in_that_order_too():
    def stop(time):
        if 5 < time < 5.015:
            raise KeyboardInterrupt

    rig = Watched(stop)
    rig.stand.simulator.set_pressures(2e5)
    with pytest.raises(KeyboardInterrupt):
        rig.run()
    rows = np.array(rig.rows)
    assert rows[np.argmax(rows[:, 6:].max(axis=1) < 1e4), :6].min() > 1.9e5
    assert rows[-1].max() < 5e3


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ({"kind": "stuck_open", "channel": "upper_left"}, ["over_pressure"]),
        (
            {"kind": "silent_sensor", "sensor": "pressures", "channel": "upper_left"},
            ["stale_sensor", "not_vented"],
        ),
        ({"kind": "silent_sensor", "sensor": "encoders", "joint": "joint2"}, ["stale_sensor"]),
        ({"kind": "lost_ticks", "share": 0.5}, ["lost_ticks"]),
    ],
)
def test_the_gate_stops_the_run_and_vents_the_rig(fault, codes):
    rig = Watched(name="rig", overrides={"sim.faults": [fault | {"start": 14}]})
    result = rig.run()
    assert [problem.code for problem in result.problems] == codes
    assert list(faults_in(result)) == [fault[key] for key in ("channel", "joint") if key in fault]
    assert rig.rows[1400].min() > 2e4
    assert rig.rows[-1].max() < 5e3


def test_the_gate_stops_for_a_stall_but_not_for_a_computation(monkeypatch):
    def stall():
        rig.stand.simulator.step(round(0.5 / rig.stand.simulator.dt))

    def computing(*arguments, step_range=procedure._step_range):
        stall()
        return step_range(*arguments)

    monkeypatch.setattr(procedure, "_step_range", computing)
    rig = Watched(lambda time: 17 < time < 17.015 and stall(), name="rig")
    result = rig.run()
    assert [problem.code for problem in result.problems] == ["gate_stalled"]
    assert result.duration > 17.5


def test_the_gate_passes_no_request_over_a_ceiling(monkeypatch):
    def ask_too_much(own, *_):
        own.commands[:] = own.specs["rating"]
        own.wait(1.0)
        raise KeyboardInterrupt

    monkeypatch.setattr(procedure, "step", ask_too_much)
    rig = Watched(name="rig")
    with pytest.raises(KeyboardInterrupt):
        rig.run()
    assert np.max(rig.rows / rig.robot.muscles.max_pressures) == pytest.approx(0.4, abs=0.02)


def test_the_command_saves_a_file_and_a_report(tmp_path, capsys):
    fault = "sim.faults=[{kind: swapped_hoses, channels: [bellows_a, bellows_c]}]"
    with pytest.raises(SystemExit, match="0"):
        main(
            ["commission", "bellows", "--rehearse", "--set", fault, "-o", str(tmp_path / "a.yaml"), "--json"]
        )
    answer = json.loads(capsys.readouterr().out)
    assert answer["problem_codes"] == ["swapped_hoses"]
    assert answer["channels"]["bellows_b"]["fill_lag"] == pytest.approx(0.03, rel=0.02)
    assert load_robot(tmp_path / "a.yaml").settings.wiring.channels["bellows_a"].valve == "bellows_c"
    assert "swapped_hoses" in (tmp_path / "a-report.md").read_text()


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ({"wiring.channels.short1_left.valve": "short1_right"}, "short1_left.valve: that of short1_right"),
        ({"wiring.joints.joint9.reversed": True}, "wiring.joints.joint9"),
        ({"sim.faults": [{"kind": "swapped_hoses", "channels": ["long", "short1_left"]}]}, "0.channels"),
        ({"sim.faults": [{"kind": "turned_imu", "rpy": [1, 0, 0]}]}, "no IMU"),
    ],
)
def test_bad_input_names_its_key(overrides, said):
    with pytest.raises(InputError, match=said):
        commission("neck", overrides, rehearse=True)


def test_hardware_needs_an_operator():
    with pytest.raises(InputError, match="operator"):
        commission("neck")
