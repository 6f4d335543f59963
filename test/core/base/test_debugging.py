"""Numba reads its switches as it is imported, so each of these runs in a process of its own."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from bathypod import Simulator, load_robot, walk

QUICK = {"controller.ramp_time": 0.05, "sensors.angle_noise": 0.001}


def run(switch, script, *arguments, typed=""):
    """Returns what the script printed, and the JSON on its last line."""
    command, environment = [sys.executable, "-c", script, *map(str, arguments)], os.environ | {switch: "1"}
    done = subprocess.run(command, input=typed, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout, json.loads(done.stdout.splitlines()[-1])


STEPPED_WALK = f"""
import json, pdb, sys
import bathypod
from bathypod.sim import step

def stop_once(*arguments, take_steps=step.take_steps):
    return (pdb.runcall if arguments[0].clock["steps"] == 5 else lambda f, *a: f(*a))(take_steps, *arguments)

step.take_steps = stop_once
robot = bathypod.load_robot(sys.argv[1], {QUICK})
rows = bathypod.walk(robot, duration=float(sys.argv[2]), series=True).series.rows
print("\\n" + json.dumps(rows[-1].tolist()))
"""


@pytest.mark.parametrize(("robot", "duration"), [("motor", 0.12), ("muscle", 0.08)])
def test_a_walk_in_plain_python_can_be_stepped_through_and_ends_in_the_same_state(robot, duration):
    typed = "next\np 'at', float(clock['time'])\ntbreak place\ncontinue\nwhere\ncontinue\n"
    shown, plain = run("NUMBA_DISABLE_JIT", STEPPED_WALK, robot, duration, typed=typed)
    assert "('at', 0.01)" in shown
    assert "_find_forces()" in shown
    compiled = walk(load_robot(robot, QUICK), duration=duration, series=True).series.rows[-1]
    assert plain == pytest.approx(compiled, rel=1e-6, abs=1e-9, nan_ok=True)


LANDING = """
import json
import bathypod

simulator = bathypod.Simulator(bathypod.load_robot("motor"))
simulator.place(angles=simulator.robot.skeleton.joints["upper"])
simulator.step(500)
values = simulator.truth.values.tolist()
simulator.scene.hulls["body"][0] = 99
try:
    simulator.step()
except IndexError as error:
    print(error)
print(json.dumps(values))
"""


def test_with_bounds_checked_a_fall_onto_the_seabed_is_the_same_and_a_wrong_index_raises():
    shown, checked = run("NUMBA_BOUNDSCHECK", LANDING)
    assert "out of bounds" in shown
    simulator = Simulator(load_robot("motor"))
    simulator.place(angles=simulator.robot.skeleton.joints["upper"])
    simulator.step(500)
    assert np.any(simulator.scene.points["touching"])
    assert checked == pytest.approx(simulator.truth.values, rel=1e-6, abs=1e-9)
