import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bathypod.gym  # noqa: F401
from bathypod import InputError, load_robot


def make(**options):
    return gymnasium.make("bathypod/Walk-v0", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("robot", ["motor", "muscle", "imported"])
def test_gymnasiums_own_checker_passes(bathypod, tmp_path, robot):
    if robot == "imported":
        robot = tmp_path / "servo.yaml"
        assert bathypod("import", "servo", "-o", robot).code == 0
    check_env(make(robot=robot, randomise=True).unwrapped)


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


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments_give_what_single_ones_do(mode):
    worlds = gymnasium.make_vec("bathypod/Walk-v0", 2, mode, robot="motor", randomise=True)
    single, actions = make(robot="motor", randomise=True), np.random.default_rng(0).uniform(-1, 1, (2, 8))
    worlds.reset(seed=[3, 4])
    single.reset(seed=4)
    assert np.array_equal(worlds.step(actions)[0][1], single.step(actions[1])[0])
    worlds.close()


def share_of_steps_with_no_margin(guard):
    """Under full swings at random, each held for some steps."""
    world, margins = make(robot="muscle", randomise=True, overrides=[f"controller.guard={guard}"]), []
    for hold in (1, 5, 25, 100):
        random = np.random.default_rng(hold)
        world.reset(seed=hold)
        for step in range(500):
            if step % hold == 0:
                action = 1e6 * random.choice([-1.0, 1.0], 8)
            _, _, ended, _, info = world.step(action)
            margins.append(info["min_margin"])
            if ended:
                world.reset()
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
