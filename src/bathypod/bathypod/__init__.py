"""Design, simulate and run muscle-driven robots that walk under water."""

__version__ = "0.1.0"
