import time
from copy import deepcopy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import bathypod.gym  # noqa: F401
from bathypod import Commands, InputError, Simulator, load_robot


def make(**options):
    return gymnasium.make("bathypod/Walk-v0", **options)


def make_many(count, mode=None, **options):
    return gymnasium.make_vec("bathypod/Walk-v0", count, mode, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("robot", ["motor", "muscle", Path(__file__).parent / "loop/crab12_muscle.yaml"])
def test_gymnasiums_own_checker_passes(robot):
    check_env(make(robot=robot, randomise=True).unwrapped)


@pytest.mark.parametrize("robot", ["motor", "muscle"])
def test_an_episode_starts_at_rest_with_its_weight_on_its_feet_and_along_its_slope(robot):
    worlds = make_many(4, robot=robot, randomise={"seabed.slope": (-0.15, 0.15), "seabed.k_pz": (3000, 8000)})
    seen, info = worlds.reset(seed=0)
    joints = len(worlds.robots[0].stand)
    assert np.arcsin(seen[:, 2 * joints]) == pytest.approx(
        info["settings"]["seabed.slope"], rel=0.35, abs=0.015
    )
    for walker in worlds._batch.walkers:
        simulator = walker.standing.simulator
        assert simulator.truth.foot_forces.sum() == pytest.approx(simulator.robot.wet_weight, rel=0.03)
        assert np.linalg.norm(simulator.root.velocity) < 0.02


@pytest.mark.parametrize(
    "ranges",
    [
        True,
        {"motors.stiffness": (150, 300), "water.density": (900, 1100), "stand.lf_hip": (0.4, 0.6)},
        {"links.base_link.ballast.mass": (0, 10)},
    ],
)
def test_it_starts_as_a_bare_simulator_of_the_drawn_robot_comes_to_stand(ranges):
    world = make(robot="motor", randomise=ranges)
    for seed in range(3):
        seen, _ = world.reset(seed=seed)
        robot = world.unwrapped.robot
        simulator = Simulator(robot)
        for _ in range(300):
            simulator.advance(Commands(robot.stand))
        assert seen[:8] == pytest.approx(simulator.sense().positions - robot.stand, abs=0.005)


def test_an_episode_owes_nothing_to_those_before_it():
    world = make(robot="muscle", randomise=True, reach=1.5, overrides={"sensors.angle_noise": 0.002})
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 8))

    def run():
        return [world.reset(seed=1), *map(world.step, actions)]

    first = run()
    assert any(world.step(np.ones(8))[2] for _ in range(300))
    assert data_equivalence(run(), first, exact=True)


def test_the_reward_is_full_for_standing_when_told_to_and_pays_for_a_change_of_action():
    world = make(robot="motor", speed=0, reach=1e-9)
    world.reset(seed=0)
    rewards = [world.step(np.full(8, action))[1] for action in (0, 1, -5)]
    assert rewards == pytest.approx([1.5, 1.5 - 0.05, 1.5 - 0.2], abs=1e-3)


def test_a_seed_decides_the_sea_and_the_model():
    world = make(robot="motor", randomise=True, speed=(0.1, 0.3))

    def run(seed):
        _, info = world.reset(seed=seed)
        seen = [world.step(np.full(8, np.sin(step / 5), np.float32))[0] for step in range(20)]
        return info["settings"], np.array(seen), world.unwrapped.robot

    (drawn, first, robot), (_, again, _), (_, other, another) = run(1), run(1), run(2)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert robot.settings.water.current[1] == drawn["water.current.1"]
    scales = robot.settings.water.drag_scale, another.settings.water.drag_scale
    assert robot.hulls["drag"] / another.hulls["drag"] == pytest.approx(scales[0] / scales[1])


def test_it_randomises_about_the_users_own_sea_and_model():
    sea = "water={current: [0.3, 0, 0], drag_scale: 2, waves: {height: 0.4, period: 6, spectrum: jonswap}}"
    world, drawn = make(robot="motor", overrides=[sea], randomise=True, render_mode=None), []
    for seed in range(8):
        world.reset(seed=seed)
        water = world.unwrapped.robot.settings.water
        drawn.append((water.current[0], water.drag_scale, water.waves.height, water.waves.seed))
    assert np.abs(np.array(drawn)[:, :3] / (0.3, 2, 0.4) - 1).max() < 0.34
    assert [len(set(each)) for each in zip(*drawn, strict=True)] == [8] * 4


def test_a_whole_number_is_drawn_whole():
    world = make(robot="motor", randomise={"seabed.seed": (3, 4)})
    assert {world.reset(seed=seed)[1]["settings"]["seabed.seed"] for seed in range(8)} == {3, 4}


def test_it_observes_the_sensors_and_not_the_truth():
    sizes = [
        make(robot="motor", overrides=each).observation_space.shape[0]
        for each in ([], ["sensors.velocity=true"])
    ]
    assert sizes == [8 + 8 + 6 + 2 + 8, 8 + 8 + 9 + 2 + 8]
    world = make(robot="motor", overrides=["sim.faults=[{kind: frozen_encoder, joint: lf_hip}]"])
    world.reset(seed=0)
    angles = [world.step(np.full(8, 0.3, np.float32))[0] for _ in range(20)][-1]
    names = world.unwrapped.robot.joint_names
    assert (angles[names.index("lf_hip")], angles[names.index("rf_hip")]) == pytest.approx(
        (0, 0.09), abs=0.02
    )


@pytest.mark.parametrize(("autoreset", "threads"), [("NextStep", 2), ("SameStep", 3), ("Disabled", 1)])
def test_the_batch_gives_what_gymnasiums_own_vector_of_single_environments_does(autoreset, threads):
    task = {"robot": "motor", "randomise": True, "speed": (0, 0.3), "reach": 1.5, "max_episode_steps": 60}
    task["overrides"] = {"safety.max_tilt": 0.15, "sensors.angle_noise": 0.001}
    ours = make_many(3, autoreset_mode=autoreset, threads=threads, **task)
    theirs = make_many(3, "sync", vector_kwargs={"autoreset_mode": autoreset}, **task)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert data_equivalence(ours.reset(seed=5), theirs.reset(seed=5), exact=True)
    endings = np.zeros(2)
    for action in np.random.default_rng(0).uniform(-1, 1, (3, 3, 8)).repeat(50, axis=0) * [[1], [1], [0]]:
        step = ours.step(action)
        assert data_equivalence(step, theirs.step(action), exact=True)
        endings += step[2].sum(), step[3].sum()
        if autoreset == "Disabled" and (ended := step[2] | step[3]).any():
            again = [each.reset(options={"reset_mask": ended}) for each in (ours, theirs)]
            assert data_equivalence(*again, exact=True)
    assert endings.all()
    copy = deepcopy(ours)
    assert data_equivalence([copy.step(action), copy.reset()], [ours.step(action), ours.reset()], exact=True)


def test_the_threads_share_the_work():
    worlds = make_many(8, robot="muscle", threads=2)
    worlds.reset(seed=0)
    own, whole = time.thread_time(), time.process_time()
    for _ in range(50):
        worlds.step(np.zeros((8, 8)))
    assert 0.3 < (time.thread_time() - own) / (time.process_time() - whole) < 0.75


def test_gymnasiums_workers_can_make_it():
    worlds, single = make_many(2, "async", robot="motor", randomise=True), make(robot="motor", randomise=True)
    assert np.array_equal(worlds.reset(seed=[3, 4])[0][1], single.reset(seed=4)[0])
    worlds.close()


def test_the_edge_of_the_map_ends_only_that_robots_episode(tmp_path):
    (tmp_path / "patch.asc").write_text(
        "ncols 4\nnrows 4\nxllcorner -1\nyllcorner -1\ncellsize 0.5\n" + "0 0 0 0\n" * 4
    )
    site = {
        "seabed.height_map": {"file": str(tmp_path / "patch.asc"), "values": "height"},
        "seabed.friction": 0.02,
    }
    worlds = make_many(2, robot="motor", overrides=site, randomise={"water.current.0": (0.0, 1.0)}, threads=1)
    currents = worlds.reset(seed=[0, 3])[1]["settings"]["water.current.0"]
    while not (step := worlds.step(np.zeros((2, 8))))[2].any() and not step[3].any():
        pass
    assert step[2].tolist() == (currents == currents.max()).tolist()
    assert step[4]["fault"].tolist() == ["", ""]


def test_a_fault_comes_at_its_time_and_is_named():
    world = make(robot="motor", overrides=["sim.faults=[{kind: silent_sensor, sensor: imu, start: 1}]"])
    world.reset(seed=0)
    steps = [world.step(np.zeros(8)) for _ in range(55)]
    assert [step[2] for step in steps].index(True) == pytest.approx(50, abs=1)
    assert steps[-1][4]["fault"].code == "stale_sensor"
    assert steps[-1][0] in world.observation_space


def share_of_steps_with_no_margin(guard):
    """Under full swings at random, which each robot holds for some steps."""
    holds, margins = (1, 5, 25, 100), []
    worlds = make_many(len(holds), robot="muscle", randomise=True, overrides=[f"controller.guard={guard}"])
    worlds.reset(seed=holds)
    swings = [
        np.random.default_rng(hold).choice([-1e6, 1e6], (500 // hold, 8)).repeat(hold, 0) for hold in holds
    ]
    for actions in np.stack(swings, axis=1):
        info = worlds.step(actions)[4]
        margins += list(info["min_margin"][info["_min_margin"]])
    return np.mean(np.array(margins) < 0)


def test_the_guard_keeps_the_legs_stable_under_wild_actions():
    assert share_of_steps_with_no_margin(True) < 0.003 < share_of_steps_with_no_margin(False)


def test_a_bad_action_or_robot_is_refused():
    world = make(robot=load_robot("motor")).unwrapped
    world.reset()
    with pytest.raises(InputError, match="8 numbers"):
        world.step(np.full(8, np.nan))
    with pytest.raises(InputError, match="cannot walk"):
        make(robot="chain")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"speed": (0.3, 0.1)}, "speed"),
        ({"reach": np.nan}, "reach"),
        ({"randomise": {"seabed.slop": (0, 1)}}, "slop"),
    ],
)
def test_a_bad_argument_is_named(options, named):
    with pytest.raises(InputError, match=named):
        make(robot="motor", **options).reset()
