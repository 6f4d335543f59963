import math

import numpy as np
import pytest

from bathypod import InputError, Velocity, load_robot, walk
from bathypod.control.navigator import NONE, THERE, relative
from bathypod.loop.simulated import SimulatedLoop

SQUARE = [(4, 0), (4, 4), (0, 4), (0, 0)]
MOTOR = load_robot("motor", ["sensors.velocity=true"])


@pytest.mark.parametrize("name", ["motor", "muscle"])
def test_it_walks_a_square_in_a_cross_current(name):
    robot = load_robot(name, ["sensors.velocity=true", "water.current=[0, 0.2, 0]"])
    result = walk(robot, goto=SQUARE, series=True)
    track = result.series.columns("x", "y")
    assert max(np.linalg.norm(track - corner, axis=1).min() for corner in SQUARE) < 0.2
    assert np.linalg.norm(track[-1]) == pytest.approx(result.goal_error, abs=0.01)
    assert (result.goal_error < 0.2, result.problems) == (True, [])


def test_it_follows_a_planners_dense_path_round_a_bend():
    angles = np.linspace(0, math.pi / 2, 400)
    path = (3 * np.c_[np.sin(angles), 1 - np.cos(angles)] / 0.05).round() * 0.05
    track = walk(MOTOR, goto=path, series=True).series.columns("x", "y")
    assert np.abs(np.linalg.norm(track - (0, 3), axis=1) - 3).max() < 0.3
    assert track[-1] == pytest.approx((3, 3), abs=0.1)


def test_it_takes_the_goals_heading_and_comes_back_when_it_finds_itself_elsewhere():
    loop = SimulatedLoop(MOTOR)
    loop.pilot.go_to(np.array([(1.0, 0.5)]), heading=-1.0)
    loop.run_until(40)
    assert loop.pilot.navigator.phase == THERE
    loop.pilot.navigator.place((0.0, 0.4, 0.0))  # A localiser finds that it is further to the left.
    loop.run_until(100)
    assert loop.simulator.root.position[:2] == pytest.approx((1.0, 0.1), abs=0.16)
    assert math.remainder(loop.simulator.root.rpy[2], math.tau) == pytest.approx(-1.0, abs=0.15)


def test_it_backs_up_to_a_goal_just_behind_it():
    result = walk(MOTOR, goto=[(-0.5, 0)])
    assert result.goal_error < 0.1
    assert abs(result.heading_change) < 0.1


@pytest.mark.parametrize(
    "interrupt", [lambda loop: loop.pilot.command(Velocity()), lambda loop: loop.gate.estop()]
)
def test_a_command_or_a_stop_drops_the_goal(interrupt):
    loop = SimulatedLoop(MOTOR)
    loop.pilot.go_to(np.array([(10.0, 0.0)]))
    loop.run_until(5)
    interrupt(loop)
    loop.run_until(15)
    assert loop.pilot.navigator.phase == NONE
    assert 0.5 < loop.simulator.root.position[0] < 2


def test_a_frame_is_placed_from_the_robots_pose_in_it_and_in_another():
    assert relative((5.0, 1.0, math.pi / 2), (2.0, 0.0, 0.0)) == pytest.approx((5, -1, math.pi / 2))


def test_a_run_that_ends_short_of_its_goal_says_so():
    assert "from its goal" in walk(MOTOR, duration=5, goto=[(4, 0)]).problems[0]


@pytest.mark.parametrize(
    "options", [{"goto": [(math.nan, 0)]}, {"goto": [4, 0]}, {"goto": [(1, 0)], "turn": 0.1}]
)
def test_bad_goals_are_refused(options):
    with pytest.raises(InputError):
        walk(MOTOR, **options)


def test_a_goal_that_keeps_coming_through_a_stop_is_ignored_until_it_pauses():
    loop, goal = SimulatedLoop(MOTOR), np.array([(10.0, 0.0)])
    loop.run_until(1)
    loop.pilot.go_to(goal)
    loop.pilot.halt()
    for second in range(2, 9):
        loop.run_until(second)
        with pytest.raises(InputError, match="pause"):
            loop.pilot.go_to(goal)
    loop.run_until(14)
    assert abs(loop.simulator.root.position[0]) < 0.01
    loop.pilot.go_to(goal)
    loop.run_until(20)
    assert loop.simulator.root.position[0] > 0.5


@pytest.mark.parametrize("goal", [(0.5, 0.5), (1, 0.5), (0.3, -0.6)])
def test_a_robot_that_skids_hits_a_near_goal_without_circling_it(goal):
    result = walk(MOTOR, goto=[goal])
    assert result.heading_change == pytest.approx(math.atan2(goal[1], goal[0]), abs=0.7)


def test_it_climbs_to_a_goal_as_fast_as_it_does_at_a_steady_command():
    robot = load_robot("motor", ["seabed.slope=15 deg"])
    result = walk(robot, goto=[(10, 0)], series=True)
    track = result.series.columns("x", "z")
    assert math.dist(track[1000], track[3000]) / 20 == pytest.approx(
        walk(robot, 0.286, duration=20).speed, rel=0.05
    )
    assert result.goal_error < 0.6


def test_a_robot_that_gets_no_nearer_gives_up_even_if_a_planner_repeats_the_goal():
    robot = load_robot(
        "motor", ["sensors.velocity=true", "seabed.friction=0.1", "water.current=[-0.5, 0, 0]"]
    )
    loop, goal = SimulatedLoop(robot), np.array([(5.0, 0.0)])
    while not loop.pilot.gave_up and loop.simulator.time < 40:
        loop.pilot.go_to(goal)
        loop.run_until(loop.simulator.time + 1)
    (problem,) = loop.pilot.problems()
    assert "gets no nearer" in problem
    assert not loop.simulator.bus.status["command"].any()
    with pytest.raises(InputError, match="given up"):
        loop.pilot.go_to(goal)
    loop.run_until(loop.simulator.time + 6)
    loop.pilot.go_to(goal)
    assert not loop.pilot.gave_up
