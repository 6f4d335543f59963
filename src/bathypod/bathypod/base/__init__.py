"""What every other layer stands on: vectors, quantities, kernels, files and errors."""
