import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from bathypod import identify
from bathypod.experiments.drop import drop
from bathypod.fitting.identifying.sharing import totals
from bathypod.robot.description import load_robot
from bathypod.sim.simulator import Simulator

RHO, G, AREA, VOLUME = 1025, 9.81, math.pi * 0.1**2, 4 / 3 * math.pi * 0.1**3
SPHERE = load_robot("sphere")


def sinking(mass=8.0, drag=0.6, added=0.7, linear=0.0, release=0.83, duration=5.0):
    """The bundled ball's times and distances, at 100 Hz."""
    weight, inertia = G * (mass - RHO * VOLUME), mass + added * RHO * VOLUME

    def rates(_, state):
        return state[1], (weight - state[1] * (linear + RHO / 2 * drag * AREA * abs(state[1]))) / inertia

    times = np.arange(0, duration, 0.01)
    path = solve_ivp(rates, (0, duration), [0, 0], dense_output=True, rtol=1e-9, atol=1e-12).sol
    return times, path(np.maximum(times - release, 0))[0]


def saved(path, header, *columns):
    np.savetxt(path, np.transpose(columns), "%.6f", ",", header=header, comments="")
    return path


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(0, 0.002, size)


@pytest.mark.parametrize("log", ["depth", "pressure", "psia", "to the bottom", "rising", "spiked"])
def test_drag_and_added_mass_come_back_from_a_noisy_log(bathypod, tmp_path, log):
    mass = 3.0 if log == "rising" else 8.0
    times, gone = sinking(mass)
    depths = 6 + (np.minimum(gone, 4.0) if log == "to the bottom" else gone) + noise(len(times))
    depths[[40, 200]] *= log != "spiked"
    column = {
        "pressure": ("Pressure [mbar]", 1013 + depths * RHO * G / 100),
        "psia": ("pressure (psia)", 14.7 + depths * RHO * G / 6894.757),
    }.get(log, ("depth (m)", depths))
    file = saved(tmp_path / "drop.csv", f"time (s),{column[0]}", 1.7e9 + times, column[1])
    out = tmp_path / "fitted.yaml"
    answer = bathypod(
        "identify", "sphere", f"--set=links.base_link.dry_mass={mass}", "--drop", file, "-o", out, "--json"
    ).json
    assert answer["problems"] == []
    assert answer["links"]["base_link"]["drag"] == pytest.approx([0.45, 0.45, 0.6], rel=0.05)
    assert answer["links"]["base_link"]["added_mass"] == pytest.approx([0.5, 0.5, 0.7], rel=0.1)
    assert answer["errors"][0]["held_out_error"] == pytest.approx(0.002, rel=0.3)
    assert "linear_drag.z" in answer["undetermined"]
    assert (tmp_path / "fitted-residuals.png").exists()
    fallen = 8 - drop(load_robot(out, ["water.depth=20"]), 8.0, duration=2).position[2]
    assert fallen == pytest.approx(gone[283], rel=0.01)


def test_the_intervals_cover_the_truth_even_where_a_linear_term_goes_unnoticed():
    (times, gone), speeds, covered, widths = sinking(linear=0.6), np.linspace(0.1, 1, 10), [], []
    truth = {
        "drag.z": RHO / 2 * 0.6 * AREA,
        "added_mass.z": 0.7 * RHO * VOLUME,
        "linear_drag.z": 0.6,
        "drag.x": 20.0,
        "linear_drag.x": 9.0,
    }
    for seed in range(40):
        forces = (20 * speeds**2 + 9 * speeds) * (1 + 10 * noise(10, seed)) + 20 * noise(10, seed + 99)
        log = {"time": times, "depth": gone + noise(len(times), seed)}
        found = identify(SPHERE, drops=log, tows={"speed": speeds, "force": forces}).estimates
        covered += [each.interval[0] < truth.get(name, 0) < each.interval[1] for name, each in found.items()]
        widths.append(np.ptp(found["drag.z"].interval) / found["drag.z"].value)
    assert np.mean(covered) > 0.92
    assert np.median(widths) < 0.12


def test_a_log_that_starts_late_leaves_the_added_mass_alone():
    times, gone = sinking(release=-2.0)
    found = identify(SPHERE, drops={"time": times, "depth": gone + noise(len(times))})
    assert "added_mass.z" in found.undetermined
    assert found.changes["links.base_link.drag"][2] == pytest.approx(0.6, rel=0.01)


@pytest.mark.parametrize(
    ("speeds", "offset", "gain"),
    [
        (np.arange(0, 1.7, 0.2), 3, 1),
        (np.arange(0.2, 1.7, 0.2), 3, 1),
        (np.arange(0.2, 1.7, 0.2), 40, -1),
        (np.array([-1.2, -0.6, -0.3, 0.2, 0.5, 1.0]), -2, -1),
    ],
)
def test_a_load_cells_offset_is_taken_off_and_named(bathypod, tmp_path, speeds, offset, gain):
    forces = offset + gain * 10 * speeds * np.abs(speeds) + 5 * noise(len(speeds))
    file = saved(tmp_path / "tow.csv", "speed (m/s),force (N)", speeds, forces)
    answer = bathypod("identify", "sphere", "--tow", file, "-o", tmp_path / "a.yaml", "--json").json
    assert answer["offsets"] == {str(file): pytest.approx(offset, abs=0.03)}
    assert totals(load_robot(tmp_path / "a.yaml"))[:2, 0] == pytest.approx([10, 0], abs=0.05)


def test_a_towed_robot_then_drags_as_it_was_measured(bathypod, tmp_path):
    speeds = np.array([0.1, 0.2, 0.3, 0.5, 0.7, -0.4])
    tows = [
        saved(
            tmp_path / f"{axis}.csv",
            "Speed (m/s),Force (N)",
            speeds,
            -speeds * (linear + quadratic * np.abs(speeds)),
        )
        for axis, linear, quadratic in (("x", 12, 150), ("y", 0, 400))
    ]
    out = tmp_path / "fitted.yaml"
    assert (
        bathypod(
            "identify", "muscle", "--tow", tows[0], "--axis=x", "--tow", tows[1], "--axis=y", "-o", out
        ).code
        == 0
    )
    found, given = totals(load_robot(out)), totals(load_robot("muscle"))
    assert found[:2, :2] == pytest.approx(np.array([[150, 400], [12, 0]]), rel=1e-3, abs=1e-6)
    assert found[2] == pytest.approx(given[2])


@pytest.mark.parametrize("turning", [False, True])
def test_published_coefficients_act_as_they_are(turning):
    """Those of a BlueROV2 in heave, with the signs of a table of derivatives (von Benzon et al., 2022)."""
    values = {
        "drag": [
            "-141 N s^2/m^2",
            "-217 Ns^2/m^2",
            "-190 kg/m",
            "-1.19 N m s^2",
            "-0.47 N m s^2",
            "-1.5 N m s^2",
        ],
        "linear_drag": ["13.7 N s/m", "0", "33", "0", "0.8 N m s", "0"],
        "added_mass": ["6.36 kg", "7.12 kg", "18.68 kg", "0.189 kg m^2", "0.135 kg m^2", "0.222 kg m^2"],
    }
    robot = load_robot(
        "sphere", [f"links.base_link.{key}={each[: 6 if turning else 3]}" for key, each in values.items()]
    )
    result, weight = drop(robot, 8.0, duration=8), G * (8 - RHO * VOLUME)
    assert result.initial_acceleration[2] == pytest.approx(-weight / (8 + 18.68))
    assert -result.velocity[2] == pytest.approx(max(np.roots([190, 33, -weight])))
    simulator = Simulator(robot, height=5.0)
    simulator.set_motion(spin=(0, 0, 1))
    simulator.step(50)
    assert simulator.root.spin[2] == pytest.approx(1 / (1 + 0.1 * 1.5 / 0.254) if turning else 1, rel=0.01)


@pytest.mark.parametrize(
    ("header", "change", "words"),
    [
        ("time (s),depth (m)", lambda times, gone: (times, -gone), "goes the wrong way"),
        (
            "time (s),depth (m)",
            lambda times, gone: (times, noise(len(times)) + 1e-3 * times),
            "samples of the body",
        ),
        ("time (s),depth (m)", lambda times, gone: (times % 3, gone), "the time goes back"),
        ("time (s),depth (m)", lambda times, gone: (times.round(1), gone), "more decimals"),
        ("time (s),level (m)", lambda times, gone: (times, gone), "depth"),
    ],
)
def test_a_log_that_cannot_be_right_saves_nothing(bathypod, tmp_path, header, change, words):
    file = saved(tmp_path / "drop.csv", header, *change(*sinking()))
    outcome = bathypod("identify", "sphere", "--drop", file, "-o", tmp_path / "a.yaml")
    assert (outcome.code, list(tmp_path.iterdir())) == (2, [file])
    assert words in outcome.err


def test_the_csv_of_a_simulated_drop_is_read_as_it_is(bathypod, tmp_path):
    log, truth = tmp_path / "drop.csv", "--set=links.base_link.drag=[0.6, 0.6, 0.6]"
    assert bathypod("drop", "sphere", "--height=9", "--duration=3", truth, "--csv", log).code == 0
    answer = bathypod("identify", "sphere", "--drop", log, "-o", tmp_path / "out.yaml", "--json").json
    assert answer["links"]["base_link"]["drag"] == pytest.approx([0.45, 0.45, 0.6], rel=0.01)


@pytest.mark.parametrize("quadratic", [12, 300])
def test_a_tow_far_from_the_model_is_saved_as_it_was_found_and_moves_no_other_axis(quadratic):
    robot, speeds = load_robot("muscle"), np.linspace(0.1, 1, 10)
    found = identify(robot, tows={"speed": speeds, "force": quadratic * speeds**2})
    expected = totals(robot)
    expected[0, 0] = quadratic
    assert found.problems == []
    saved = totals(found.robot)
    assert saved == pytest.approx(expected, rel=0.01, abs=1e-3)
