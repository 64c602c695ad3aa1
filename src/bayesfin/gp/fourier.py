"""Random Fourier features: a stationary kernel as a finite linear model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesfin import kernels
from bayesfin.kernels.base import require_kernel
from bayesfin.results import Result
from bayesfin.validation import Array, Seed, as_count, as_matrix


@dataclass(frozen=True, repr=False, eq=False)
class FourierFeatures(Result):
    """Call it on inputs to get a cosine and a sine column for each row of ``frequencies``."""

    frequencies: Array
    variance: float

    def __call__(self, X: ArrayLike) -> Array:
        count, columns = self.frequencies.shape
        angles = as_matrix(X, "X", columns=columns) @ self.frequencies.T
        return np.sqrt(self.variance / count) * np.hstack([np.cos(angles), np.sin(angles)])

    def _state(self) -> dict[str, Any]:
        count, columns = self.frequencies.shape
        return {"frequencies": count, "input columns": columns, "variance": self.variance}


def fourier_features(
    kernel: kernels.Kernel, frequencies: int, *, columns: int = 1, rng: Seed = None
) -> FourierFeatures:
    r"""Draw features with :math:`\mathbb{E}[\phi(x)^\top \phi(x')] = k(x, x')`.

    By Bochner's theorem a stationary kernel is :math:`\sigma_f^2` times the mean of
    :math:`\cos \omega^\top (x - x')` under its spectral density (Rahimi and Recht, 2007). Pass
    the features to :func:`bayesfin.linear.condition` with ``prior_variance=1``.

    Parameters
    ----------
    kernel
        An RBF, Matérn, exponential or rational quadratic kernel, or sums and products of them.
    frequencies
        How many to draw. There are twice as many features, and the error falls as the root.
    columns
        The number of input columns.
    rng
        A seed or a generator.
    """
    require_kernel(kernel)
    shape = as_count(frequencies, "frequencies"), as_count(columns, "columns")
    kernel.checked(np.zeros((1, shape[1])), f"an input of columns={columns}")
    return FourierFeatures(*_draw(kernel, shape, np.random.default_rng(rng)))


def _draw(
    kernel: kernels.Kernel, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Array, float]:
    """Frequencies from the kernel's spectral density, and its variance."""
    count, columns = shape
    if isinstance(kernel, kernels.Sum | kernels.Product):
        draws, variances = map(np.array, zip(*(_draw(part, shape, rng) for part in kernel.parts)))
        if isinstance(kernel, kernels.Product):  # a product of kernels convolves their spectra
            return draws.sum(axis=0), float(variances.prod())
        chosen = rng.choice(len(draws), count, p=variances / variances.sum())
        return draws[chosen, np.arange(count)], float(variances.sum())
    if isinstance(kernel, kernels.Constant):
        return np.zeros(shape), kernel.variance
    # Each of these kernels is a mixture of RBF kernels, whose spectra are Gaussian.
    if isinstance(kernel, kernels.RBF):
        sharpness = np.ones(count)
    elif isinstance(kernel, kernels.RationalQuadratic):
        sharpness = rng.gamma(kernel.alpha, size=count) / kernel.alpha
    elif isinstance(
        kernel, kernels.Exponential | kernels.Matern32 | kernels.Matern52 | kernels.Matern
    ):
        sharpness = kernel.nu / rng.gamma(kernel.nu, size=count)
    else:
        raise ValueError(
            f"kernel has a {type(kernel).__name__} part, whose frequencies we cannot draw. "
            "Use RBF, Matérn, exponential or rational quadratic parts, or inducing points."
        )
    active = list(kernel.active_dims or range(columns))
    omega = np.zeros(shape)
    omega[:, active] = rng.normal(size=(count, len(active))) / kernel.lengthscale
    return omega * np.sqrt(sharpness)[:, None], kernel.variance
