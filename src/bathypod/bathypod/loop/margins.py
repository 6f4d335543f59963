"""The true margins of a simulated robot: at its real angles, pressures and strength."""

import math

import numpy as np

from bathypod.compiled import bind, kernel
from bathypod.robot.routing import Routes
from bathypod.sim.simulator import Simulator
from bathypod.sim.step import place
from bathypod.stability.energy import add_load_hessian, add_muscle_terms, add_spring_terms
from bathypod.stability.jacobi import diagonalise
from bathypod.stability.statics import UP
from bathypod.vectors import Array, Indices, Records, fill


class TrueMargins:
    def __init__(self, simulator: Simulator) -> None:
        scene, chains = simulator.scene, list(simulator.robot.chains.values())
        self.names = [chain.name for chain in chains]
        self.least = np.full(len(chains), math.inf)
        """Of each chain, over all the calls of `update`."""
        self._now = np.zeros(len(chains))
        muscles, loads = (
            [scene.rigging.muscles[c.muscles] for c in chains],
            [np.r_[c.weights, c.loads] for c in chains],
        )
        size = max(len(chain.joints) for chain in chains)
        self._find = bind(
            _find_margins,
            scene.root, scene.bodies, scene.angles, scene.frames,
            scene.rigging.routes, scene.rigging.springs, scene.rigging.pressures,
            np.concatenate(muscles), np.concatenate(loads), np.array([chain.columns for chain in chains]),
            np.cumsum([[0, 0], *zip(map(len, muscles), map(len, loads), strict=True)], axis=0),
            np.zeros((2 * size + 2, size)), self._now, self.least,
        )  # fmt: skip

    def by_chain(self) -> dict[str, float]:
        """The least of each, or nothing before the first `update`."""
        return {
            name: float(least) for name, least in zip(self.names, self.least, strict=True) if least < math.inf
        }

    def update(self) -> Array:
        """Each chain's margin now."""
        self._find()
        return self._now


@kernel
def _find_margins(
    roots: Records,
    bodies: Records,
    angles: Array,
    frames: Records,
    routes: Routes,
    springs: Records,
    pressures: Array,
    muscles: Records,
    loads: Records,
    columns: Indices,
    ends: Indices,
    scratch: Array,
    now: Array,
    least: Array,
) -> None:
    """Chain c has the muscles and the loads from `ends[c]` to `ends[c + 1]`."""
    place(roots[0], bodies, angles, frames)
    for chain in range(len(now)):
        size = 0
        for column in columns[chain]:
            size = max(size, column + 1)
        fill(scratch, 0.0)
        hessian, vectors, slope, gradient = (
            scratch[:size, :size],
            scratch[size : 2 * size, :size],
            scratch[-1, :size],
            scratch[-2, :size],
        )
        own = muscles[ends[chain, 0] : ends[chain + 1, 0]]
        add_muscle_terms(own, routes, frames, columns[chain], pressures, slope, gradient, hessian)
        add_load_hessian(
            loads[ends[chain, 1] : ends[chain + 1, 1]], bodies, frames, UP, columns[chain], hessian
        )
        add_spring_terms(springs, angles, columns[chain], gradient, hessian)
        index = diagonalise(hessian, vectors)
        now[chain] = hessian[index, index]
        least[chain] = min(least[chain], now[chain])
