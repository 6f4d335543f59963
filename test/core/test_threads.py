"""More than one BLAS thread makes our small matrices several times slower on a busy machine."""

import os
import subprocess
import sys

from threadpoolctl import threadpool_info, threadpool_limits

from bathypod.base.memo import remembered


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_search_for_gains_takes_one_thread_and_leaves_the_users_as_they_were():
    with threadpool_limits(2, "blas"):
        assert (remembered(threads), threads()) == ({1}, {2})


def test_the_command_starts_no_threads():
    code = "import bathypod.cli.main, numpy, psutil; print(psutil.Process().num_threads())"
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "1"
