"""The muscle robot and a bench chain, with every controller in the loop."""

import numpy as np
import pytest

from bathypod.base.vectors import quaternion_rotation
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import solve
from bathypod.control.bellows_estimator import BellowsEstimator
from bathypod.control.safety.gate import State
from bathypod.experiments.walk import walk
from bathypod.loop.simulated import SimulatedLoop
from bathypod.muscle.laws import is_overstretched
from bathypod.robot.description import load_robot
from bathypod.stability.statics import Statics

MUSCLE = load_robot("muscle")
LEGS = [joint for leg in MUSCLE.legs for joint in leg.joints]
FLOORS = {name: chain.floor for name, chain in MUSCLE.settings.controller.chains.items()}


def statics_of(simulator, chain):
    up = quaternion_rotation(*simulator.root.orientation)[2]
    return Statics(simulator.robot, simulator.robot.chains[chain], simulator.truth.angles, up)


class Run:
    """A loop that calls `watch` with the simulator at each tick."""

    def __init__(self, robot, watch=lambda _: None):
        self.loop = SimulatedLoop(robot, observers=[self._observe])
        self._watch = watch

    def _observe(self, tick, simulator):
        self._tick = tick
        self._watch(simulator)

    def __call__(self, seconds):
        """The last tick."""
        self.loop.run_until(self.loop.simulator.time + seconds)
        return self._tick


@pytest.mark.parametrize(("speed", "depth"), [(0.1, 2), (0.2, 30)])
def test_it_walks_a_minute_at_its_command_close_to_its_targets_and_over_its_floors(speed, depth):
    robot = load_robot("muscle", [f"water.depth={depth}"])
    result = walk(robot, speed, duration=60, series=True)
    targets, angles = (result.series.group(name)[600:, LEGS] for name in ("target", "angle"))
    assert result.speed == pytest.approx(speed, rel=0.15)
    assert all(result.min_margins[name] > floor for name, floor in FLOORS.items())
    assert np.sqrt(np.mean((angles - targets) ** 2)) < min(0.05, 0.4 * np.sqrt(targets.var(axis=0).mean()))
    for posture in angles[::337]:
        for chain in robot.chains.values():
            whole = robot.stand.copy()
            whole[LEGS] = posture
            assert not any(is_overstretched(m.record, m.length) for m in Statics(robot, chain, whole).muscles)


@pytest.mark.parametrize(("speed", "turn"), [(0.15, 0.05), (0.15, -0.05)])
def test_it_turns_both_ways(speed, turn):
    assert walk(MUSCLE, speed, turn, 24).yaw_rate == pytest.approx(turn, rel=0.25)


def test_it_walks_with_delay_noise_and_weak_muscles():
    sensors = "{delay: 10 ms, angle_noise: 0.002, rate_noise: 0.02, pressure_noise: 2 kPa, orientation_noise: 0.005}"
    result = walk(load_robot("muscle", [f"sensors={sensors}", "sim.muscle_strength=0.9"]), 0.15, duration=24)
    assert result.speed == pytest.approx(0.15, rel=0.15)
    assert result.min_margin > 0


def test_halving_the_step_hardly_changes_its_speed():
    coarse, fine = (walk(load_robot("muscle", dt), 0.15, duration=16) for dt in ([], ["sim.dt=1 ms"]))
    assert fine.dt == coarse.dt / 2
    assert fine.speed == pytest.approx(coarse.speed, rel=0.03)


def test_it_stands_up_and_lies_down_by_its_muscles_and_its_neck_never_loses_its_margin():
    def watch(simulator):
        statics = statics_of(simulator, "neck")
        # Vented, the neck's weight gives it a trace of margin of either sign as the body tilts.
        neck.append(statics.at(simulator.truth.pressures).margin - min(statics.at(np.zeros(32)).margin, 0))

    neck, run = [], Run(MUSCLE, watch)
    loop, simulator = run.loop, run.loop.simulator
    lying = simulator.root.position[2]
    assert not simulator.sense().muscle_pressures.any()
    standing = run(5)
    assert standing.gate.state is State.ACTIVE
    assert standing.sensors.positions == pytest.approx(MUSCLE.stand, abs=0.04)
    assert standing.sensors.foot_forces.sum() == pytest.approx(MUSCLE.wet_weight, rel=0.1)
    assert not simulator.scene.drives["torque"].any()

    loop.gate.disarm()
    down = run(6)
    assert down.gate.state is State.DISARMED
    assert down.sensors.muscle_pressures == pytest.approx(0, abs=500)
    assert simulator.root.position[2] == pytest.approx(lying, abs=0.01)
    assert min(neck) > -1e-6


def test_its_muscles_displace_water():
    dry = load_robot("muscle", ["muscles=[]", "chains={}", "controller={}"])
    leg_muscle_at_rest = np.pi / 4 * 0.02**2 * 0.28
    assert 24 * leg_muscle_at_rest < MUSCLE.volume - dry.volume < 3 * 24 * leg_muscle_at_rest


def test_the_neck_follows_its_posture_and_the_probe_its_aim():
    run, estimator = Run(MUSCLE), BellowsEstimator(MUSCLE.settings.bellows)
    loop = run.loop
    posture, direction = {"neck1": 0.15, "neck2": -0.1, "neck3": 0.2}, np.array([0.3, -0.2, 1.0])
    loop.pilot.gait.set_posture(posture)
    loop.pressures.probe.aim(direction)
    tick = run(6)
    angles = [tick.sensors.positions[MUSCLE.joint_names.index(name)] for name in posture]
    assert angles == pytest.approx(list(posture.values()), abs=0.01)
    tip = solve(Actuator.from_settings(MUSCLE.settings.bellows), tick.sensors.bellows_pressures)
    assert tip.direction == pytest.approx(direction / np.linalg.norm(direction), abs=0.01)
    estimator.add_pressures(6.0, tick.sensors.bellows_pressures)
    assert estimator.estimate(6.0).tip.position == pytest.approx(tip.position, abs=1e-5)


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

    def watch(simulator):
        margins.append(statics_of(simulator, "chain").at(simulator.truth.pressures).margin)

    margins, run = [], Run(robot, watch)
    loop = run.loop
    assert run(2.5).sensors.muscle_pressures == pytest.approx(3e5, rel=1e-3)
    loop.gate.disarm()
    assert run(4).gate.state is State.DISARMED
    assert min(margins) > -1e-6

    loop.pressures.muscles.set_manual([])
    loop.pilot.gait.set_posture({"joint1": 0.04, "joint3": -0.06})
    assert loop.gate.arm() is None
    assert run(5).sensors.positions == pytest.approx([0.04, 0, -0.06], abs=0.002)
