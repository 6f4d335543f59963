"""The fluids that fill the muscles."""
