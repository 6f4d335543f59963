"""`bathypod/Walk-v0`, for Gymnasium. Importing this package registers it."""

try:
    import gymnasium
except ModuleNotFoundError:
    raise ImportError("bathypod.gym needs Gymnasium: install Bathypod with its `gym` extra") from None

from bathypod.gym.environments import EPISODE_STEPS, WalkEnv, WalkVectorEnv

__all__ = ["WalkEnv", "WalkVectorEnv"]

gymnasium.register(
    "bathypod/Walk-v0",
    entry_point="bathypod.gym:WalkEnv",
    vector_entry_point="bathypod.gym:WalkVectorEnv",
    max_episode_steps=EPISODE_STEPS,
)
