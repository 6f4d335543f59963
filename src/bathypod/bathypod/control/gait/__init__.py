"""The gait: Matsuoka oscillators, steered by velocity commands, that move the feet."""
