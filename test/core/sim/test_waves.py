import math

import numpy as np
import pytest
import raschii
from scipy.integrate import solve_ivp
from scipy.signal import welch

from bathypod.errors import InputError
from bathypod.loop.walk import walk
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import body_frames
from bathypod.sea.model import ambient_pressure, build_sea, water
from bathypod.settings.model import load_settings
from bathypod.sim.drop import drop
from bathypod.sim.simulator import Simulator

RHO, G = 1025, 9.81
STEPS = pytest.mark.parametrize("dt", [0.002, 0.001])


def waves(height, period, depth, *more):
    return [
        f"water.waves={{height: {height}, period: {period}, spectrum: regular}}",
        f"water.depth={depth}",
        *more,
    ]


def sea_of(*overrides):
    return build_sea(load_settings("sphere", overrides))


@pytest.mark.parametrize(("height", "period", "depth"), [(0.6, 6, 4), (1, 12, 2), (0.5, 3, 30)])
def test_the_flow_and_the_surface_are_those_of_raschiis_linear_wave(height, period, depth):
    sea = sea_of(*waves(height, period, depth, "water.waves.direction=30 deg"))
    wave, way = raschii.AiryWave(height, depth, period=period), np.array([math.sqrt(3) / 2, 0.5])
    for x, y, share, time in np.random.default_rng(0).uniform((-20, -20, 0, 30), (20, 20, 0.9, 60), (20, 4)):
        velocity, level = water(sea, (x, y, share * depth), time)
        along, up = np.ravel(wave.velocity(way @ (x, y), share * depth, time, all_points_wet=True))
        assert velocity == pytest.approx([*(along * way), up], abs=1e-3 * height)
        surface = np.ravel(wave.surface_elevation(way @ (x, y), time))[0]
        assert level + share * depth == pytest.approx(surface, abs=1e-3 * height)


@pytest.mark.parametrize("seed", range(3))
def test_a_spectrum_gives_back_its_height_and_its_peak(seed):
    sea = sea_of(*waves(0.8, 7, 10, "water.waves.spectrum=jonswap", f"water.waves.seed={seed}"))
    surface = [water(sea, (0.0, 0.0, 10.0), time)[1] for time in np.arange(14, 1814, 0.5)]
    frequencies, density = welch(np.array(surface), 2, nperseg=400)
    assert abs(4 * np.std(surface) / 0.8 - 1) < 0.03
    assert 1 / frequencies[density.argmax()] == pytest.approx(7, rel=0.05)


def test_the_pressure_on_the_seabed_swings_by_the_textbook_amount_after_a_gentle_start():
    sea, k = sea_of(*waves(0.6, 6, 4)), raschii.AiryWave(0.6, 4, period=6).k
    swing = np.array([ambient_pressure(sea, (0.0, 0.0, 0.0), time)[0] for time in np.arange(0, 24, 0.05)])
    assert np.ptp(swing[-120:]) == pytest.approx(RHO * G * 0.6 / math.cosh(4 * k), rel=1e-3)
    assert np.ptp(swing[:20]) < 0.01 * np.ptp(swing)


@STEPS
@pytest.mark.parametrize("current", [0, 0.2])
def test_a_small_neutral_ball_goes_where_the_water_goes(body, dt, current):
    overrides = waves(0.6, 5, 6, f"sim.dt={dt}", f"water.current=[{current}, 0, 0]")
    robot = body('sphere radius="0.05"', RHO * 4 / 3 * math.pi * 0.05**3, *overrides)
    simulator, wave = Simulator(robot), raschii.AiryWave(0.6, 6, period=5)
    simulator.place(4.0)
    simulator.set_motion((current, 0, 0))
    simulator.step(round(10 / dt))

    def flow(time, place):
        return np.ravel(wave.velocity(*place, time, all_points_wet=True)) + np.array([current, 0])

    path = solve_ivp(
        flow, (10, 20), simulator.root.position[::2], t_eval=np.arange(11, 21) - 1e-9, rtol=1e-8
    ).y.T
    found = [simulator.step(round(1 / dt)) or simulator.root.position[::2] for _ in path]
    assert np.abs(found - path).max() / np.ptp(path[:, 1]) < 0.02


@STEPS
@pytest.mark.parametrize(
    ("geometry", "volume", "area"),
    [
        ('sphere radius="0.1"', 4 / 3 * math.pi * 0.1**3, math.pi * 0.1**2),
        ('cylinder radius="0.02" length="0.4"', math.pi * 0.02**2 * 0.4, 0.04 * 0.4),
    ],
)
def test_a_fixed_shape_feels_morisons_force(build, geometry, volume, area, dt):
    """A stiff motor on a slide is the load cell."""
    xml = (
        '<link name="base"/><link name="shape"><inertial><mass value="1"/>'
        '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
        f"<collision><geometry><{geometry}/></geometry></collision></link>"
        '<joint name="cell" type="prismatic"><parent link="base"/><child link="shape"/><origin xyz="3 0 1"/>'
        '<limit lower="-1" upper="1" effort="1000" velocity="10"/></joint>'
    )
    given = (
        "links.shape={drag: [1.1, 1.1, 1.1], added_mass: [0.5, 0.5, 0.5]}",
        "motors={stiffness: 1e5, damping: 1e3}",
    )
    simulator = Simulator(build(xml, *waves(0.1, 6, 4, "fixed_base=true", f"sim.dt={dt}", *given)))
    wave, times = raschii.AiryWave(0.1, 4, period=6), np.arange(12.1, 18, 0.1)
    simulator.step(round(12 / dt))
    found = np.array([simulator.step(round(0.1 / dt)) or -simulator.truth.torques[0] for _ in times])
    (u, w), (later, _) = (
        np.array([np.ravel(wave.velocity(3, 1, t + step)) for t in times]).T for step in (0, 1e-4)
    )
    speed = np.hypot(u, w) if "sphere" in geometry else np.abs(u)
    expected = 1.5 * RHO * volume * (later - u) / 1e-4 + RHO / 2 * 1.1 * area * u * speed
    assert np.abs(found - expected).max() / np.abs(expected).max() < 0.02


@pytest.mark.parametrize(
    ("geometry", "volume"), [('sphere radius="0.1"', 4.189e-3), ('box size="0.5 0.3 0.02"', 3e-3)]
)
def test_a_float_rides_a_long_swell(body, geometry, volume):
    robot = body(geometry, RHO * volume / 2, *waves(1.5, 8, 10), moments=[0.02, 0.04, 0.05])
    series = drop(robot, 10.0, duration=40, series=True).series
    assert np.abs(series["z"] - 10 - series["sea.surface"]).max() < 0.01
    assert np.ptp(series["z"]) == pytest.approx(1.5, rel=0.02)


@pytest.mark.parametrize(
    "sea", [waves(3.2, 12, 4), waves(1, 2, 20), waves(2.6, 12, 4, "water.waves.spectrum=jonswap")]
)
def test_a_wave_that_would_break_is_refused(sea):
    with pytest.raises(InputError, match="would break"):
        sea_of(*sea)


def test_a_body_of_over_a_fifth_of_a_wavelength_is_a_problem(body):
    problems = [
        drop(body('box size="2 1 1"', 3000, *waves(0.1, period, 10)), duration=0.1).problems
        for period in (2, 3)
    ]
    assert "too large for the wave theory" in problems[0][0]
    assert problems[1] == []


def test_the_reserves_in_a_current_are_those_of_the_forces_on_the_robot():
    robot = load_robot("motor", ["water.current=[0, 0.6, 0]", "seabed.friction=0.6"])
    result = walk(robot, 0.0, duration=12, series=True)
    across = np.einsum("nj,nj->n", np.abs(_world_axes(robot)[:, 1]) ** 3, robot.hulls["drag"]) * 0.6**2
    assert result.series["reserve.sliding"][-1] == pytest.approx(
        1 - across.sum() / (0.6 * robot.wet_weight), abs=0.02
    )
    forces = result.series.group("foot_force")[-1]
    left = np.array([leg.foot.startswith("l") for leg in robot.legs])
    assert result.series["reserve.tipping"][-1] == pytest.approx(
        2 * forces[~left].sum() / forces.sum(), abs=0.01
    )


def _world_axes(robot):
    return (
        body_frames(robot.skeleton.bodies, robot.stand)["rotation"][robot.hulls["body"]]
        @ robot.hulls["rotation"]
    )


@pytest.mark.parametrize("name", ["motor", "muscle"])
def test_it_crouches_in_a_surge_and_so_is_further_from_tipping(name):
    sea = waves(0.6, 6, 4, "water.waves.direction=90 deg")
    low, tall = (
        walk(load_robot(name, [*sea, *more]), 0.0, duration=30, series=True)
        for more in ([], ["gait.crouch=0"])
    )
    assert low.problems == []
    assert low.series["z"][-600:].mean() < 0.9 * tall.series["z"][-600:].mean()
    assert low.series["reserve.tipping"][-600:].min() > tall.series["reserve.tipping"][-600:].min() + 0.01


def test_a_surge_that_is_too_strong_is_a_problem():
    result = walk(load_robot("motor", waves(2, 6, 4, "seabed.friction=0.3")), 0.0, duration=24)
    assert "no reserve left against sliding" in result.problems[0]


def test_regulators_that_measure_against_the_air_pass_the_waves_on():
    def swings(reference):
        simulator = Simulator(
            load_robot("leg", waves(1, 4, 3, "water.density=1025", f"valves.reference={reference}")),
            rigid=True,
        )
        simulator.scene.muscles.air.commands[:], rows = 2e5, []
        for _ in range(120):
            simulator.step(10 * simulator.steps_per_tick)
            sensed = simulator.sense()
            rows.append((simulator.truth.pressures[0], sensed.muscle_pressures[0], sensed.ambient_pressure))
        return np.ptp(rows[-40:], axis=0)

    true, read, ambient = swings("air")
    assert true == pytest.approx(ambient, rel=0.1)
    assert max(read, swings("water")[0]) < 0.2 * ambient
