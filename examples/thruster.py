"""A thruster as a force of your own. It drives a sphere against a current, until drag matches its thrust."""

import numba
import numpy as np

import bathypod


@numba.njit
def propeller(state, parameters):
    """It pushes along the link's x axis, less as the water flows in faster, and not at all in the air."""
    bollard_thrust, pitch_speed = parameters
    axis = state.rotation[:, 0]
    inflow = np.sum(axis * (state.velocity - state.flow))
    thrust = bollard_thrust * (1 - inflow / pitch_speed) if state.depth > 0 else 0.0
    return thrust * axis, (0.0, 0.0, 0.0)


thruster = bathypod.Force(propeller, "base_link", parameters=(20.0, 4.0))  # N and m/s.
ball = bathypod.load_robot("sphere", {"gravity": 0, "water.current": (-0.3, 0, 0)})
for throttle in (1.0, 0.25):
    thruster.parameters[0] = 20.0 * throttle
    result = bathypod.drop(ball, height=5, duration=20, forces=[thruster])
    print(
        f"With a bollard thrust of {20 * throttle:.0f} N it makes {result.velocity[0]:.4f} m/s over the ground."
    )
