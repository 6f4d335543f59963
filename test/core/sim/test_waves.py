import math

import numpy as np
import pytest
import raschii
from scipy.integrate import solve_ivp
from scipy.signal import welch

from bathypod.base.errors import InputError
from bathypod.experiments.drop import drop
from bathypod.experiments.walk import walk
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import body_frames
from bathypod.sea.model import ambient_pressure, build_sea, water
from bathypod.settings.model import load_settings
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


def raschiis(sea, height, depth, order=12):
    """It is given our wavelength, so its period is the check on that."""
    return raschii.FentonWave(height, depth, math.tau / sea.waves["wavenumber"][0], N=order)


def flow_of(wave, distance, z, time, current=0.0):
    """A current carries the whole wave along."""
    return (
        np.ravel(wave.velocity(distance - current * time, z, time, all_points_wet=True)) + np.r_[current, 0]
    )


@pytest.mark.parametrize(
    ("height", "period", "depth", "current"),
    [(1, 10, 4, 0), (1.05, 12, 2, 0), (1.4, 3, 30, 0), (3.9, 7, 8, 0), (0.6, 6, 4, -1.2), (1, 5, 6, 0.8)],
)
def test_a_regular_wave_is_raschiis_stream_function_wave(height, period, depth, current):
    """The second to the fourth are at 70 % of the breaking height."""
    way = np.array([math.sqrt(3) / 2, 0.5])
    drift = current * way + 0.3 * np.array([-way[1], way[0]])
    more = "water.waves.direction=30 deg", f"water.current=[{drift[0]}, {drift[1]}, 0]"
    sea = sea_of(*waves(height, period, depth, *more))
    wave = raschiis(sea, height, depth, 30 if period == 12 else 14)
    assert wave.length / (wave.c + current) == pytest.approx(period, rel=1e-4)
    crest = np.ravel(wave.surface_elevation(0.0))[0]
    fastest = flow_of(wave, 0.0, crest, 0.0)[0]
    bernoulli = G * crest + (fastest - wave.c) ** 2 / 2
    for x, y, share, time in np.random.default_rng(0).uniform((-20, -20, -0.3, 30), (20, 20, 1, 60), (60, 4)):
        distance = way @ (x, y) - current * time
        surface = np.ravel(wave.surface_elevation(distance, time))[0]
        z = max(share, 0.0) * surface
        velocity, level = water(sea, (x, y, z), time)
        along, up = flow_of(wave, distance, z, time)
        assert velocity == pytest.approx([*(along * way + drift), up], abs=1e-3 * fastest)
        assert level + z == pytest.approx(surface, abs=1e-3 * height)
        pressure = RHO * (bernoulli - G * z - ((along - wave.c) ** 2 + up**2) / 2)
        found = ambient_pressure(sea, (x, y, z), time)[0] - 101_325
        assert found == pytest.approx(pressure, abs=1e-3 * RHO * G * height)


@pytest.mark.parametrize(("height", "period", "depth"), [(0.55, 12, 1), (1.1, 40, 2)])
def test_a_wave_too_long_for_raschii_has_one_crest_and_a_free_surface(height, period, depth):
    sea, surface = sea_of(*waves(height, period, depth)), []
    for time in period * np.linspace(2, 2.5, 200):
        surface.append(z := water(sea, (0.0, 0.0, 0.0), time)[1])
        along, _, up = water(sea, (0.0, 0.0, z), time)[0]
        later = water(sea, (1e-6 * along, 0.0, z + 1e-6 * up), time + 1e-6)[1]
        assert abs(later) / 1e-6 < 3e-3 * math.sqrt(G * height)
        head = (ambient_pressure(sea, (0.0, 0.0, z - 0.002), time)[0] - 101_325) / (RHO * G)
        assert head == pytest.approx(0.002, abs=2e-3 * height)
    assert surface[0] - surface[-1] == pytest.approx(height, rel=1e-3)
    assert np.diff(surface).max() < 1e-3 * height


def test_a_current_that_grows_with_height_carries_waves_as_it_does_near_the_surface():
    """Thompson's exact relation for a uniform shear S is s^2 + s S tanh(k h) = g k tanh(k h), with s = w - k U(h)."""
    sea = sea_of(*waves(0.01, 4, 8, "water.current=[-0.1, 0, 0]", "water.current_exponent=1"))
    k = sea.waves["wavenumber"][0]
    own, tanh = math.tau / 4 + 0.8 * k, math.tanh(8 * k)
    assert own**2 - 0.1 * own * tanh == pytest.approx(G * k * tanh, rel=2e-3)


@pytest.mark.parametrize(("seed", "current"), [(0, 0), (1, 0.5), (2, -1)])
def test_a_spectrum_gives_back_its_height_and_its_peak(seed, current):
    more = "water.waves.spectrum=jonswap", f"water.waves.seed={seed}", f"water.current=[{current}, 0, 0]"
    sea = sea_of(*waves(0.8, 7, 10, *more))
    surface = [water(sea, (0.0, 0.0, 10.0), time)[1] for time in np.arange(14, 1814, 0.5)]
    frequencies, density = welch(np.array(surface), 2, nperseg=400)
    assert abs(4 * np.std(surface) / 0.8 - 1) < 0.006
    assert 1 / frequencies[density.argmax()] == pytest.approx(7, rel=0.05)


@pytest.mark.parametrize("current", [0, -0.8])
def test_a_low_irregular_sea_obeys_the_linear_equations_of_its_surface(current):
    sea = sea_of(*waves(0.001, 6, 4, "water.waves.spectrum=jonswap", f"water.current=[{current}, 0, 0]"))
    for time in (20.0, 31.0, 47.0):
        (*_, up), surface = water(sea, (0.0, 0.0, 4.0), time)
        later = water(sea, (1e-5 * current, 0.0, 4.0), time + 1e-5)[1]
        assert up == pytest.approx((later - surface) / 1e-5, abs=1e-7)
        head = (ambient_pressure(sea, (0.0, 0.0, 3.999), time)[0] - 101_325) / (RHO * G)
        assert head == pytest.approx(0.001 + surface, abs=2e-6)


def test_long_irregular_waves_in_shallow_water_flow_fastest_under_their_crests():
    """The nonlinear sea of benchmarks/irregular_sea.py passes 0.89 m/s for 1 % of the time; a linear one, 0.83."""
    sea = sea_of(*waves(1, 10, 4, "water.waves.spectrum=jonswap"))
    flow = [water(sea, (0.0, 0.0, 0.0), time)[0][0] for time in np.arange(28, 20_000, 1.3)]
    assert np.quantile(flow, 0.99) == pytest.approx(0.89, rel=0.03)
    assert abs(np.mean(flow)) < 0.002


def test_the_waves_start_gently():
    sea = sea_of(*waves(0.6, 6, 4))
    swing = [ambient_pressure(sea, (0.0, 0.0, 0.0), time)[0] for time in np.arange(0, 24, 0.05)]
    assert np.ptp(swing[:20]) < 0.01 * np.ptp(swing)


@STEPS
@pytest.mark.parametrize(
    ("height", "period", "depth", "current", "tolerance"), [(0.6, 5, 6, 0.2, 0.004), (1.5, 10, 3, 0, 0.025)]
)
def test_a_small_neutral_ball_goes_where_the_water_goes(body, dt, height, period, depth, current, tolerance):
    overrides = waves(height, period, depth, f"sim.dt={dt}", f"water.current=[{current}, 0, 0]")
    simulator = Simulator(body('sphere radius="0.05"', RHO * 4 / 3 * math.pi * 0.05**3, *overrides))
    wave = raschiis(simulator.sea, height, depth, 20)
    simulator.place(0.6 * depth)
    simulator.set_motion((current, 0, 0))
    simulator.step(round(2 * period / dt))
    path = solve_ivp(
        lambda time, place: flow_of(wave, *place, time, current),
        (2 * period, 2 * period + 10),
        simulator.root.position[::2],
        t_eval=2 * period + np.arange(1, 11) - 1e-9,
        rtol=1e-7,
    ).y.T
    found = [simulator.step(round(1 / dt)) or simulator.root.position[::2] for _ in path]
    assert np.abs(found - path).max() / np.ptp(path[:, 1]) < tolerance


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
    wave, times = raschiis(simulator.sea, 0.1, 4), np.arange(12.1, 18, 0.1)
    simulator.step(round(12 / dt))
    found = np.array([simulator.step(round(0.1 / dt)) or -simulator.truth.torques[0] for _ in times])
    u, w = np.transpose([flow_of(wave, 3, 1, time) for time in times])
    later = [
        flow_of(wave, 3 + 1e-4 * a, 1 + 1e-4 * b, t + 1e-4)[0] for a, b, t in zip(u, w, times, strict=True)
    ]
    speed = np.hypot(u, w) if "sphere" in geometry else np.abs(u)
    expected = 1.5 * RHO * volume * (later - u) / 1e-4 + RHO / 2 * 1.1 * area * u * speed
    assert np.abs(found - expected).max() / np.abs(expected).max() < 0.004


@pytest.mark.parametrize(
    ("geometry", "volume"), [('sphere radius="0.1"', 4.189e-3), ('box size="0.5 0.3 0.02"', 3e-3)]
)
def test_a_float_rides_a_long_swell(body, geometry, volume):
    robot = body(geometry, RHO * volume / 2, *waves(1.5, 8, 10), moments=[0.02, 0.04, 0.05])
    series = drop(robot, 10.0, duration=40, series=True).series
    assert np.abs(series["z"] - 10 - series["sea.surface"]).max() < 0.01
    assert np.ptp(series["z"]) == pytest.approx(1.5, rel=0.02)


@pytest.mark.parametrize(
    "sea",
    [
        waves(3.2, 12, 4),
        waves(2.9, 6, 4),
        waves(1.5, 3, 20, "water.current=[-0.8, 0, 0]"),
        waves(1, 2, 20),
        waves(2.6, 12, 4, "water.waves.spectrum=jonswap"),
    ],
)
def test_a_wave_that_would_break_is_refused(sea):
    with pytest.raises(InputError, match="would break"):
        sea_of(*sea)


@pytest.mark.parametrize(("spectrum", "passes", "blocks"), [("regular", 1.16, 1.18), ("jonswap", 0.7, 1.0)])
def test_a_current_that_blocks_the_waves_is_refused(spectrum, passes, blocks):
    """In deep water that takes a quarter of their speed, g T / 8 pi, which is 1.171 m/s for 3 s."""
    sea = waves(0.05, 3, 50, f"water.waves.spectrum={spectrum}")
    assert len(sea_of(*sea, f"water.current=[{-passes}, 0, 0]").waves)
    with pytest.raises(InputError, match="blocks them"):
        sea_of(*sea, f"water.current=[{-blocks}, 0, 0]")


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


def test_a_robot_that_a_steep_wave_throws_over_has_fallen_and_its_run_has_not_failed():
    sea = waves(2, 6, 4, "water.waves.direction=180 deg", "water.current=[-0.6, 0, 0]")
    assert walk(load_robot("motor", sea), 0.15, duration=20).fell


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
