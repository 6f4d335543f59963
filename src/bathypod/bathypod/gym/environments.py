"""The single and the vector environment. Both are a batch of robots, which step in one compiled call per thread."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, Self

import gymnasium
import joblib
import numpy as np
from gymnasium.spaces import Box, Space
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bathypod.base.copying import working_copy
from bathypod.base.errors import InputError
from bathypod.base.records import Array, Mask, zeros
from bathypod.base.stages import repeater
from bathypod.experiments.walk import check_walk
from bathypod.gym.standing import LONGEST_START, Standing
from bathypod.gym.task import Task
from bathypod.gym.walker import BOUND, Episode, Values, Walker, leg_joints, observation_size
from bathypod.robot.description import Robot

EPISODE_STEPS = 1000

Info = dict[str, Any]


class WalkEnv(gymnasium.Env[Values, Values]):
    """Walk at a commanded speed, behind the buckling guard and the safety gate. A step lasts 20 ms.

    An action has a number from -1 to 1 for each joint of the legs. It sets that joint's target, up to `reach`
    (rad) from the standing pose.

    An observation has only what the robot senses, in this order: the joints' angles from the standing pose (rad)
    and their rates (rad/s), the upward direction and the spin (rad/s) in its own frame, its velocity (m/s) if it has
    a Doppler log, each channel's pressure over its rating, the commanded speed and turn, and the last action.

    The reward is up to 1 for the commanded velocity and 0.5 for the commanded turn, less a little for a change
    of action. A fall, a stop by the gate or the edge of the map ends the episode.
    """

    def __init__(self, *arguments: Any, render_mode: str | None = None, **options: Any) -> None:
        """It takes the arguments of `Task`. Nothing is rendered, whatever the `render_mode`."""
        self._batch = _Batch(Task(*arguments, **options), count=1, threads=1)
        self.action_space, self.observation_space = self._batch.spaces()

    def __deepcopy__(self, _: object) -> Self:
        return working_copy(self, Robot)

    @property
    def robot(self) -> Robot:
        """The robot of this episode, with the settings that were drawn."""
        return self._batch.walkers[0].robot

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Values, Info]:
        """Start an episode with the robot standing. `info["settings"]` has what was drawn."""
        super().reset(seed=seed)
        drawn = self._batch.walkers[0].draw(self.np_random)
        self._batch.run(steps=False)
        return self._batch.observations[0].copy(), {"settings": drawn}

    def step(self, action: Values) -> tuple[Values, float, bool, bool, Info]:
        """Take a step. `info` has the true `speed` (m/s) and `min_margin` (N m/rad), and the gate's `fault` or ""."""
        batch = self._batch
        batch.take(action, batch.actions.shape[1:])
        batch.run(steps=True)
        reward, terminated = batch.episodes["reward"].item(), batch.episodes["terminated"].item()
        return batch.observations[0].copy(), reward, terminated, False, batch.info(0)


class WalkVectorEnv(VectorEnv[Values, Values, Any]):
    """Many of `WalkEnv` at once. It gives what Gymnasium's `SyncVectorEnv` of them gives, on any count of threads."""

    def __init__(
        self,
        num_envs: int = 1,
        *,
        threads: int | None = None,
        max_episode_steps: int | None = EPISODE_STEPS,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        """The `options` are those of `Task`. By default it has a thread for each core that it may use."""
        threads = joblib.cpu_count() if threads is None else threads
        if min(num_envs, threads) < 1:
            raise InputError(f"num_envs and threads must be at least 1, not {num_envs} and {threads}")
        self.num_envs, self._batch = num_envs, _Batch(Task(**options), num_envs, threads)
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_action_space, self.single_observation_space = self._batch.spaces()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._randoms = [seeding.np_random()[0] for _ in range(num_envs)]
        self._steps, self._ended = np.zeros(num_envs, int), np.zeros(num_envs, bool)
        self._most_steps = np.inf if max_episode_steps in (None, -1) else max_episode_steps

    def __deepcopy__(self, _: object) -> Self:
        return working_copy(self, Robot)

    @property
    def robots(self) -> list[Robot]:
        """The robot of each episode, with the settings that were drawn."""
        return [walker.robot for walker in self._batch.walkers]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Values, Info]:
        """Start every episode, or those of `options["reset_mask"]`. One seed n stands for n, n + 1 and so on."""
        count = self.num_envs
        if isinstance(seed, int | np.integer):
            seed = range(seed, seed + count)
        seeds = [None] * count if seed is None else seed
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if len(seeds) != count or chosen.shape != (count,) or chosen.dtype != bool:
            raise InputError(f"a list of seeds takes {count} of them, and a reset_mask {count} booleans")
        for index in np.flatnonzero(chosen).tolist():
            if (own := seeds[index]) is not None:
                self._randoms[index] = seeding.np_random(int(own))[0]
        infos = self._draw(chosen, {})
        self._batch.run(steps=False)
        return self._batch.observations.copy(), infos

    def step(self, actions: Values) -> tuple[Values, Array, Mask, Mask, Info]:
        """Step every robot. By default, one whose episode ended at the last step starts the next one instead."""
        batch, mode, steps = self._batch, self.metadata["autoreset_mode"], ~self._ended
        batch.take(actions, batch.actions.shape)
        if mode is AutoresetMode.DISABLED and not steps.all():
            raise gymnasium.error.ResetNeeded("an episode has ended; give `reset` a reset_mask")
        infos = self._draw(~steps, {})
        batch.run(steps=True)
        self._steps += steps
        rewards, terminated = batch.episodes["reward"].copy(), batch.episodes["terminated"].copy()
        truncated = self._steps >= self._most_steps
        self._ended = terminated | truncated
        if mode is AutoresetMode.SAME_STEP and self._ended.any():
            for index in np.flatnonzero(self._ended).tolist():
                final = {"final_obs": batch.observations[index].copy(), "final_info": batch.info(index)}
                self._add_info(infos, final, index)
            steps = ~self._ended
            self._draw(~steps, infos)
            batch.run(steps=False)
        if steps.any():
            measured = {key: batch.episodes[key].copy() for key in ("speed", "min_margin")}
            measured["fault"] = np.array([walker.fault for walker in batch.walkers], object)
            measured["fault"][~steps] = None
            for key, values in measured.items():
                infos[key], infos[f"_{key}"] = values, steps.copy()
        return batch.observations.copy(), rewards, terminated, truncated, infos

    def _draw(self, chosen: Mask, infos: Info) -> Info:
        for index in chosen.nonzero()[0].tolist():
            self._add_info(infos, {"settings": self._batch.walkers[index].draw(self._randoms[index])}, index)
            self._steps[index], self._ended[index] = 0, False
        return infos


class _Batch:
    """Robots whose actions, observations and episodes are the rows of shared arrays."""

    def __init__(self, task: Task, count: int, threads: int) -> None:
        robot = task.robot
        check_walk(robot, LONGEST_START)
        self.episodes, self.actions = zeros(Episode, count), np.zeros((count, len(leg_joints(robot))))
        self.observations = np.zeros((count, observation_size(robot)), np.float32)
        standing = Standing(task.believed({}), task.forces) if task.keeps_controllers else None
        self.walkers = [
            Walker(task, standing, self.episodes[row : row + 1], self.actions[row], self.observations[row])
            for row in range(count)
        ]
        self._shares = [_Share(self.walkers[first::threads]) for first in range(min(threads, count))]

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """Return one robot's spaces of actions and of observations."""
        return Box(-1.0, 1.0, self.actions.shape[1:]), Box(-BOUND, BOUND, self.observations.shape[1:])

    def take(self, actions: Values, shape: tuple[int, ...]) -> None:
        """Take the actions for the next step."""
        if not all(walker.stages for walker in self.walkers):
            raise gymnasium.error.ResetNeeded("call reset before the first step")
        given = np.asarray(actions)
        if given.shape != shape or given.dtype.kind not in "fiu" or np.isnan(given).any():
            size = " by ".join(map(str, shape))
            raise InputError(f"an action is {size} numbers from -1 to 1, not {actions}")
        self.actions[:] = given

    def run(self, steps: bool) -> None:
        """Start each episode that has been drawn, and step the other robots if it `steps`."""
        first, *others = self._shares
        jobs = [_threads(os.getpid(), len(others)).submit(share.run, steps) for share in others]
        try:
            first.run(steps)
        finally:
            if jobs:
                wait(jobs)
        for job in jobs:
            job.result()

    def info(self, index: int) -> Info:
        """Return one robot's `info`."""
        episode, fault = self.episodes[index], self.walkers[index].fault
        return {"speed": float(episode["speed"]), "min_margin": float(episode["min_margin"]), "fault": fault}


class _Share:
    """The robots of one thread."""

    def __init__(self, walkers: Iterable[Walker]) -> None:
        self._walkers = list(walkers)
        self._step: Callable[[], None] | None = None

    def run(self, steps: bool) -> None:
        if any(walker.is_fresh for walker in self._walkers):
            self._step = None
            for walker in self._walkers:
                if walker.is_fresh:
                    walker.start()
                elif steps:
                    walker.step()
        elif steps:
            self._step = self._step or repeater([stage for each in self._walkers for stage in each.stages])
            self._step()


@cache
def _threads(_process: int, count: int) -> ThreadPoolExecutor:
    """Return a pool that all environments share. A forked process needs its own, since it inherits no threads."""
    return ThreadPoolExecutor(count, "bathypod-gym")
