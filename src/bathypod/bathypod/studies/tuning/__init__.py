"""Searches for a better gait, and believes it only after harder trials."""
