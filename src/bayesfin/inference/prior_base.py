"""What all priors share: checked arguments, a cached constant, a support and draws."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bayesfin.inference.constraints import Positive, Real, total
from bayesfin.inference.layout import as_shape
from bayesfin.validation import Array, Seed, as_array


@dataclass(frozen=True)
class Prior:
    """Base of priors. Each gives its ``distribution`` in SciPy and its log density in two parts."""

    def __post_init__(self) -> None:
        kind, shapes = type(self).__name__, {}
        for name in (field.name for field in fields(self)):
            value = as_array(getattr(self, name), name)
            if name not in ("location", "lower", "upper") and (value <= 0).any():
                raise ValueError(f"{name} of {kind} is {value}; it must be positive.")
            shapes[name], value.flags.writeable = value.shape, False
            object.__setattr__(self, name, value if value.ndim else float(value))
        try:
            np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(f"{kind} has shapes {shapes}. Pass one shape, or numbers.") from None

    def __call__(self, x: Any) -> tuple[float, Any]:
        value, gradient = self._unnormalised(x)
        return total(value + self._cached_constant), gradient

    @cached_property
    def _cached_constant(self) -> Any:
        return self._log_constant()

    def _unnormalised(self, x: Any) -> tuple[Any, Any]:
        raise NotImplementedError

    def _log_constant(self) -> Any:
        raise NotImplementedError

    @property
    def distribution(self) -> Any:
        """The same distribution in ``scipy.stats``, for its quantiles and moments."""
        raise NotImplementedError

    @property
    def support(self) -> Real:
        """The constraint that keeps a parameter where this prior has mass."""
        return Positive()

    @property
    def typical(self) -> Any:
        """A value to start from."""
        return self.distribution.median()

    def sample(self, shape: int | tuple[int, ...] | None = None, rng: Seed = None) -> Array:
        """Independent draws."""
        distribution = self.distribution
        size = as_shape(shape, np.shape(distribution.support()[0]))
        return distribution.rvs(size, random_state=np.random.default_rng(rng))
