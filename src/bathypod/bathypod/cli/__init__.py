"""The `bathypod` command, whose subcommands each call one public function and show its result.

A subcommand imports what it computes with inside its function, so that each starts only as slowly as it must.
"""

import os

# Before NumPy loads. Our matrices are small, and on a busy machine more threads make them several times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
