"""Missing entries of Gaussian vectors, conditioned on the known ones."""

from collections import defaultdict

import numpy as np

from bayesfin.validation import Array


def patterns(missing: Array) -> list[tuple[Array, Array]]:
    """Each distinct column of a mask, with the numbers of the columns that equal it."""
    groups = defaultdict(list)
    for d, column in enumerate(missing.T):
        groups[column.tobytes()].append(d)
    return [(missing[:, columns[0]], np.array(columns)) for columns in groups.values()]


class Gaps:
    r"""The NaNs of a matrix whose columns are :math:`\mathcal N(0, K)`, each with a weight.

    With :math:`P = K^{-1}`, a column's missing entries m, given its observed ones o, have
    covariance :math:`P_{mm}^{-1}` and mean :math:`-P_{mm}^{-1} P_{mo} y_o`. So m gaps cost O(m³),
    where a factorisation of the observed block would cost O(N³).
    """

    def __init__(self, missing: Array, weights: Array) -> None:
        # Patterns of one shape form a batch, so that one LAPACK call serves them all.
        batches = defaultdict(list)
        for gap, columns in patterns(missing):
            if len(rows := np.flatnonzero(gap)):
                batches[len(rows), len(columns)].append((rows, columns, weights[columns].sum()))
        self.batches = [tuple(map(np.array, zip(*batch))) for batch in batches.values()]

    def fill(self, Y: Array, P: Array) -> tuple[Array, Array, float]:
        """Put conditional means in the gaps of ``Y``, which must hold zeros.

        Also returns the weighted sums of their covariances, and of log |K_oo| - log |K|.
        """
        filled, spread, log_determinants = Y.copy(), np.zeros(P.size), 0.0
        alpha = P @ Y if self.batches else Y
        for rows, columns, weights in self.batches:
            block = rows[:, :, None] * len(P) + rows[:, None, :]
            entries = rows[:, :, None], columns[:, None, :]
            precisions = P.take(block)
            covariances = np.linalg.inv(precisions)
            filled[entries] = -covariances @ alpha[entries]
            np.add.at(spread, block.ravel(), (weights[:, None, None] * covariances).ravel())
            log_determinants += weights @ np.linalg.slogdet(precisions)[1]
        return filled, spread.reshape(P.shape), log_determinants
