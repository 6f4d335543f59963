"""The simulator: a tree of rigid bodies in water, over a soft seabed.

Twists and wrenches are in the world's axes, about the point where the root link is at that instant.
A free root has six degrees of freedom before the joints': its linear, then its angular velocity.
"""
