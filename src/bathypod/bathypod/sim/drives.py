"""What drives each joint: a PD motor within its torque limit, and any torque from elsewhere.

The motor's torque is that at the end of the step, so that no gain can make the step unstable.
"""

import math

import numpy as np

from bathypod.compiled import kernel
from bathypod.robot.description import Robot
from bathypod.robot.names import find_joint
from bathypod.vectors import Array, Records

DRIVE = np.dtype(
    [
        *((key, float) for key in ("stiffness", "damping", "effort", "target")),
        ("outside", float),  # A torque that the user applies, such as a nudge.
        ("torque", float),  # The motor's.
        ("torque_loss", float),  # How much of it goes for each rad/s that the joint gains in the step.
        ("work", float),  # Done so far. Braking gives none back.
    ]
)

_RIGID = 1e10


def drive_records(robot: Robot, rigid: bool) -> Records:
    """The file's motors, if it has any; or `rigid` ones, which nothing moves from their targets."""
    motors = robot.settings.motors
    drives = np.zeros(len(robot.joint_names), DRIVE)
    drives["effort"] = np.inf if rigid else robot.skeleton.joints["effort"]
    if rigid:
        drives["stiffness"] = _RIGID
    elif motors:
        drives["stiffness"], drives["damping"] = motors.stiffness, motors.damping
        for name, gains in motors.joints.items():
            drive = drives[find_joint(robot.settings, robot.skeleton, f"motors.joints.{name}", name)]
            drive["stiffness"], drive["damping"] = gains.stiffness, gains.damping
    return drives


@kernel
def start_motors(drives: Records, angles: Array, freedoms: Records, dt: float) -> None:
    for index in range(len(drives)):
        drive, rate = drives[index], freedoms[len(freedoms) - len(drives) + index]["rate"]
        drive["torque_loss"] = drive["damping"] + dt * drive["stiffness"]
        drive["torque"] = drive["stiffness"] * (drive["target"] - angles[index]) - drive["torque_loss"] * rate


@kernel
def load_freedoms(
    drives: Records, joints: Records, freedoms: Records, dt: float, impulse: Array, extra_mass: Array
) -> None:
    """Each degree of freedom's impulse over the step, and the mass that its implicit damping adds."""
    for index in range(len(freedoms)):
        impulse[index] = dt * freedoms[index]["force"]
    for index in range(len(drives)):
        drive, damping, freedom = drives[index], joints[index]["damping"], len(freedoms) - len(drives) + index
        impulse[freedom] += dt * (drive["torque"] + drive["outside"] - damping * freedoms[freedom]["rate"])
        extra_mass[freedom] = dt * (drive["torque_loss"] + damping)


@kernel
def saturate_motors(drives: Records, gained: Array) -> bool:
    """Fix at its limit each motor that these gains in rate would take past it. Says whether there was one."""
    found = False
    for index in range(len(drives)):
        drive = drives[index]
        torque = drive["torque"] - drive["torque_loss"] * gained[index]
        if abs(torque) > drive["effort"]:
            drive["torque"], drive["torque_loss"] = math.copysign(drive["effort"], torque), 0.0
            found = True
    return found


@kernel
def finish_motors(
    drives: Records, gained: Array, freedoms: Records, muscle_torques: Array, dt: float
) -> None:
    for index in range(len(drives)):
        drive, rate = drives[index], freedoms[len(freedoms) - len(drives) + index]["rate"]
        drive["torque"] -= drive["torque_loss"] * gained[index]
        drive["work"] += dt * max((drive["torque"] + muscle_torques[index]) * rate, 0.0)
