"""The motor robot on the default seabed."""

import itertools

import numpy as np
import pytest

from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import walk
from bathypod.loop.logs import Trace
from bathypod.loop.simulated import SimulatedLoop
from bathypod.robot.description import load_robot
from bathypod.sim.simulator import Simulator
from bathypod.trials.envelope import measure_envelope

MOTOR = load_robot("motor")
# How far the right front, left hind and right hind feet follow the left front, by each gait's definition.
FOOTFALLS = {"trot": (0.5, 0.5, 0), "walk": (0.5, 0.75, 0.25), "pace": (0.5, 0, 0.5), "bound": (0, 0.5, 0.5)}


ANKLES = [MOTOR.joint_names.index(f"{leg}_ankle") for leg in ("lf", "rf", "lh", "rh")]


def phase_errors(signals, gait):
    """Of four legs' signals, at the frequency of the stride, in cycles."""
    window = np.hanning(len(signals))[:, None]
    spectrum = np.fft.rfft((signals - signals.mean(axis=0)) * window, 8 * len(signals), axis=0)
    stride = spectrum[np.abs(spectrum).sum(axis=1).argmax()]
    return (np.angle(stride[0] / stride[1:]) / (2 * np.pi) - FOOTFALLS[gait] + 0.5) % 1 - 0.5


def assert_phases(targets, forces, gait):
    """The body rocks, so the feet land less exactly than the legs fold. Gaits differ by 0.25 or more."""
    assert np.abs(phase_errors(np.abs(targets)[:, ANKLES], gait)).max() < 0.03
    assert np.abs(phase_errors(np.sign(forces), gait)).max() < 0.12


def test_the_robot_has_the_papers_figures():
    simulator = Simulator(MOTOR)
    assert (len(MOTOR.skeleton.bodies), len(simulator.scene.dofs)) == (9, 14)
    assert simulator.root.position[2] == pytest.approx(0.8)
    assert MOTOR.wet_weight == pytest.approx(328, abs=0.01)  # The overlap in its ankles is sampled.


@pytest.mark.parametrize("speed", [-0.1, 0.1, 0.137, 0.18, 0.24, 0.3])
def test_a_trot_meets_its_command_for_a_minute_in_a_straight_line(speed):
    result = walk(MOTOR, speed, duration=60)
    assert result.speed == pytest.approx(speed, rel=0.1)
    assert abs(result.lateral_drift) < 0.05 * abs(result.distance)


@pytest.mark.parametrize(("speed", "turn"), [(0, 0.12), (0, -0.12), (0.2, 0.05), (0.2, -0.05), (0.07, 0.15)])
def test_it_turns_at_its_command(speed, turn):
    result = walk(MOTOR, speed, turn)
    assert result.yaw_rate == pytest.approx(turn, rel=0.2)
    assert result.speed == pytest.approx(speed, abs=0.02)


@pytest.mark.parametrize("gait", FOOTFALLS)
@pytest.mark.parametrize("speed", [0.1, 0.2])
def test_each_gait_keeps_its_phases_and_its_speed(gait, speed):
    trace = Trace()
    assert walk(MOTOR.with_gait(name=gait), speed, duration=20, readers=[trace]).speed == pytest.approx(
        speed, rel=0.1
    )
    assert_phases(trace.recent.group("target"), trace.recent.group("foot_force"), gait)


def test_it_changes_between_all_gaits_on_the_move_without_a_jerk():
    loop = SimulatedLoop(MOTOR, keep=130)
    loop.pilot.command(Velocity(0.2), lasting=True)
    for gait in "trot walk pace bound trot pace walk bound pace trot bound walk trot".split():  # noqa: SIM905
        loop.pilot.gait.change_gait(gait)
        loop.run_until(loop.simulator.time + 10)
        series = loop.recorder.finish()
        targets = series.group("target")
        assert_phases(targets[-500:], series.group("foot_force")[-500:], gait)
    assert np.abs(np.diff(targets, axis=0)).max() / 0.01 < MOTOR.skeleton.joints["velocity"].min()
    assert loop.simulator.root.position[0] == pytest.approx(0.2 * 130, rel=0.1)


def test_the_gait_repeats_from_stride_to_stride():
    series = walk(MOTOR, 0.2, duration=40, series=True).series
    forward, angles = series["x"], series.group("target")[:, 0]
    swing = np.array(angles[2000:]) - np.mean(angles[2000:])
    rises = np.flatnonzero((swing[:-1] < 0) & (swing[1:] >= 0))
    starts = 2000 + rises + swing[rises] / (swing[rises] - swing[rises + 1])
    for per_stride in (np.diff(starts), np.diff(np.interp(starts, np.arange(len(forward)), forward))):
        assert len(per_stride) > 10
        assert np.ptp(per_stride) < 0.005 * per_stride.mean()


@pytest.mark.parametrize("drive", [0.3, 1.0])
def test_halving_the_step_hardly_changes_the_speed_at_a_fixed_drive(drive):
    coarse, fine = (
        walk(load_robot("motor", [f"gait.drive={drive}", *dt]), 1) for dt in ([], ["sim.dt=1 ms"])
    )
    assert fine.dt == coarse.dt / 2
    assert fine.speed == pytest.approx(coarse.speed, rel=0.02)


def test_the_speed_comes_from_the_feet():
    icy = load_robot("motor", ["seabed.friction=0", "water.drag_scale=0", "water.added_mass_scale=0"])
    assert abs(walk(icy, 0.2, duration=10).speed) < 0.01


SOFT = ["seabed.k_pz=2000", "seabed.k_px=400", "seabed.k_dx=200"]
LOAD = "links.base_link.ballast={mass: 15 kg, at: [0.05, 0, -0.1]}"


@pytest.mark.parametrize(
    "changes", [SOFT, [LOAD], ["gait.trot.tempo=0.75"], ["gait.trot.tempo=1.6"], ["seabed.slope=12 deg"]]
)
def test_it_meets_its_speed_after_a_change_with_no_new_calibration(changes):
    assert walk(load_robot("motor", changes), 0.2).speed == pytest.approx(0.2, rel=0.1)


def test_a_doppler_log_sees_the_feet_slide():
    slippery = ["seabed.friction=0.25", "seabed.slope=10 deg"]
    assert walk(load_robot("motor", slippery), 0.15).speed < 0.14
    assert walk(
        load_robot("motor", [*slippery, "sensors.velocity=true"]), 0.15, duration=80
    ).speed == pytest.approx(0.15, rel=0.03)


def test_a_command_outside_the_envelope_keeps_its_curve_and_is_named():
    result = walk(MOTOR, 0.6, 0.3)
    assert result.speed / result.yaw_rate == pytest.approx(2, rel=0.1)
    assert [(problem.code, "scaled to" in problem) for problem in result.problems] == [
        ("outside_envelope", True)
    ]


def test_feet_that_cannot_keep_up_keep_the_curve_too():
    result = walk(load_robot("motor", ["gait.swing=0.2"]), 0.3, 0.05, 60)
    assert result.speed / result.yaw_rate == pytest.approx(6, rel=0.1)
    assert "full stride" in result.problems[0]


def test_legs_that_only_pitch_say_that_they_cannot_step_sideways():
    result = walk(MOTOR, 0.2, sideways=0.1)
    assert result.speed == pytest.approx(0.2, rel=0.05)
    assert result.problems == ["It cannot step sideways, so that part of the command is left out."]


def test_the_reflexes_steady_a_slow_trot():
    slow = ["gait.trot.tempo=0.6", "seabed.roughness=3 cm"]
    assert (
        walk(load_robot("motor", slow)).tilt
        < 0.7 * walk(load_robot("motor", [*slow, "gait.righting=0"])).tilt
    )


def test_the_same_input_gives_the_same_output():
    first, second = (walk(MOTOR, 0.2, 0.03, 5) for _ in range(2))
    assert (first.distance, first.heading_change) == (second.distance, second.heading_change)


def test_progress_rises_to_one_and_nothing_is_printed(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("bathypod.views.walk_plots.save_plots", lambda *_: None)
    shares = []
    result = walk("motor", duration=0.2, overrides={"water.depth": 3}, out=tmp_path, progress=shares.append)
    assert (shares, shares[-1], result.start_depth) == (sorted(shares), 1, 3)
    assert {"walk.mcap", "summary.json", "walk.gif"} <= {path.name for path in tmp_path.iterdir()}
    assert capsys.readouterr() == ("", "")


def test_a_fall_is_reported_and_has_no_speed():
    result = walk(load_robot("motor", ["motors.stiffness=5"]), 0.2)
    assert (result.fell, result.problems[0].code) == (True, "fell")
    assert result.speed is None
    assert result.duration < 10


def test_the_bundled_envelope_is_what_the_robot_gives_today():
    assert measure_envelope(MOTOR, gaits="trot", jobs=1).gaits["trot"].envelope == pytest.approx(
        dict(MOTOR.settings.gait.trot.envelope), rel=0.03
    )


@pytest.mark.parametrize(
    "ground", list(itertools.product((2000, 20_000), (1000, 10_000), (400, 4000), (200, 2000)))
)
def test_it_trots_on_at_every_corner_of_the_papers_range_of_ground(ground):
    overrides = [
        f"seabed.{key}={value}" for key, value in zip(("k_pz", "k_dz", "k_px", "k_dx"), ground, strict=True)
    ]
    assert walk(load_robot("motor", overrides), 0.2, duration=20).speed == pytest.approx(0.2, rel=0.25)


def test_with_no_speed_given_a_slow_robot_walks_at_its_top_speed_and_has_no_problem():
    slow = load_robot("motor", ["gait.trot.envelope.forward=0.12"])
    result = walk(slow)
    assert (result.speed, result.problems) == (pytest.approx(0.12, rel=0.03), [])
    assert "scaled" in walk(slow, 0.2).problems[0]


@pytest.mark.parametrize("slope", [20, -20])
def test_a_robot_that_sets_off_on_a_steep_slope_does_not_take_that_for_tipping(slope):
    result = walk(load_robot("motor", [f"seabed.slope={slope} deg"]), 0.2)
    assert (result.speed, result.problems) == (pytest.approx(0.2, rel=0.1), [])


def test_a_robot_that_is_lain_down_on_its_belly_has_not_fallen():
    loop = SimulatedLoop(load_robot("motor"))
    loop.run_until(3)
    loop.gate.disarm()
    loop.run_until(10)
    assert loop.simulator.root.position[2] < 0.7 * loop.odometer.height
    assert loop.odometer.fell_at is None


def test_a_command_may_have_units():
    assert walk("motor", "10 cm/s", duration="3 s").distance == walk("motor", 0.1, duration=3).distance > 0
