import numpy as np
import pytest

from bathypod.stability.jacobi import diagonalise


@pytest.mark.parametrize("size", [1, 2, 3, 16])
@pytest.mark.parametrize("rank", [0, 1, 16])
def test_it_agrees_with_lapack(size, rank):
    factor = np.random.default_rng(size).normal(size=(size, rank))
    matrix = factor * np.resize([1, -1], rank) @ factor.T
    worked, vectors = matrix.copy(), np.empty_like(matrix)
    least = diagonalise(worked, vectors)
    assert worked[least, least] == pytest.approx(np.linalg.eigvalsh(matrix)[0], abs=1e-11)
    assert vectors.T * np.diag(worked) @ vectors == pytest.approx(matrix, abs=1e-11)
