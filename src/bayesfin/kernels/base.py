"""What every kernel shares: evaluation, the chain rule and named parameters."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesfin.kernels.parameters import Range, Value, flatten, unflatten
from bayesfin.validation import (
    Array,
    as_matrix,
    as_positive,
    as_query,
    column_labels,
    require_choice,
    require_dense,
)

if TYPE_CHECKING:
    from bayesfin.kernels.formula import Formula


class Gradients(NamedTuple):
    """Gradients of an objective, as the ``backward`` of :meth:`Kernel.forward` returns them."""

    #: By :attr:`Kernel.theta`, so by the logarithm of each positive parameter.
    theta: Array
    #: By the first inputs, or ``None`` without ``inputs=True``. For ``k(X)`` it is the total.
    X: Any = None
    #: By the second inputs, or ``None`` if there are none.
    Z: Any = None


#: ``backward(dK, inputs=False)`` turns dL/dK into :class:`Gradients`.
Backward = Callable[..., Gradients]


@dataclass(frozen=True, repr=False, eq=False)
class Kernel:
    """A covariance function. Kernels are frozen, and ``+`` and ``*`` make new ones.

    To write your own, subclass :class:`Formula`.
    """

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Array:
        """Return the matrix of :math:`k(x_i, z_j)`, or of :math:`k(x_i, x_j)` without ``Z``."""
        rows = self.checked(X)
        if Z is None:
            require_dense(len(rows), "X", "fewer rows, or .diagonal(X)")
        else:
            Z = self.checked(as_query(Z, "Z", rows.shape[1], column_labels(X)), "Z")
            side = isqrt(len(rows) * len(Z))
            require_dense(side, "A square as large as k(X, Z)", "a block of rows at a time")
        K = self.forward(rows, Z)[0]
        K.flags.writeable = True
        return K

    def diagonal(self, X: ArrayLike) -> Array:
        """Return the prior variances :math:`k(x_i, x_i)`, without building the matrix."""
        return self.forward_diagonal(self.checked(X))[0].copy()

    def checked(self, X: ArrayLike, name: str = "X") -> Array:
        """Return ``X`` as a matrix of floats, or refuse inputs that do not suit this kernel."""
        matrix = as_matrix(X, name)
        for leaf in self.leaves:
            leaf._check(leaf._select_checked(matrix, name), name)
            if isinstance(X, pd.DataFrame):
                leaf._check_labels(X.columns, name)
        return matrix

    def forward(self, X: Array, Z: Array | None = None) -> tuple[Array, Backward]:
        r"""Return the read-only matrix :math:`K` and its chain rule, for checked inputs.

        ``backward(dK)`` takes :math:`\partial L / \partial K` of any objective :math:`L` and
        returns :class:`Gradients`, each one the sum
        :math:`\sum_{ij} (\partial L / \partial K_{ij}) \, \partial K_{ij} / \partial \theta`.
        ``backward(dK, inputs=True)`` adds those by the inputs.
        """
        raise NotImplementedError

    def forward_diagonal(self, X: Array) -> tuple[Array, Backward]:
        """Do for the diagonal of ``k(X)`` what :meth:`forward` does for the matrix."""
        raise NotImplementedError

    def ranges(
        self, X: ArrayLike, variance: float, fixed: Collection[str] = ()
    ) -> dict[str, Range]:
        """Plausible values of each parameter, for a function of this ``variance`` over ``X``."""
        X, variance = self.checked(X), as_positive(variance, "variance")
        held = np.array([name in fixed for name in self.parameters], dtype=bool)
        return dict(zip(self.parameters, self._spread(X, variance, held)))

    def _spread(self, X: Array, variance: float, held: Array) -> list[Range]:
        raise NotImplementedError

    @property
    def leaves(self) -> tuple["Formula", ...]:
        """The basic kernels that this one is made of, from left to right."""
        raise NotImplementedError

    @property
    def terms(self) -> tuple["Kernel", ...]:
        """The kernels that add up to this one: the parts of a sum, or else the kernel itself."""
        return (self,)

    @property
    def structure(self) -> str:
        """The kernel without its values, such as ``"RBF * Periodic + Linear[0]"``."""
        raise NotImplementedError

    @cached_property
    def _prefixes(self) -> list[str]:
        if len(self.leaves) == 1:
            return [""]
        labels = [leaf.name or type(leaf).__name__.lower() for leaf in self.leaves]
        total = Counter(labels)
        return [
            f"{label}_{labels[: i + 1].count(label)}." if total[label] > 1 else f"{label}."
            for i, label in enumerate(labels)
        ]

    @property
    def parameters(self) -> dict[str, Value]:
        """The parameters by name: ``"variance"``, or ``"rbf.variance"`` in a sum or product.

        The prefix is a part's ``name`` or else its class; repeats count ``rbf_1``, ``rbf_2``.
        """
        return {
            prefix + name: getattr(leaf, name)
            for prefix, leaf in zip(self._prefixes, self.leaves)
            for name in leaf.learnt
        }

    @property
    def theta(self) -> Array:
        """The parameters as one unconstrained vector, which holds logarithms of positive ones."""
        return flatten(
            getattr(leaf, name) if name in leaf.signed else np.log(getattr(leaf, name))
            for leaf in self.leaves
            for name in leaf.learnt
        )

    @cached_property
    def size(self) -> int:
        """The length of :attr:`theta`."""
        return len(self.theta)

    def named(self, vector: Array) -> dict[str, Value]:
        """Split a vector laid out like :attr:`theta`, such as a gradient, by name."""
        parameters = self.parameters
        return dict(zip(parameters, unflatten(vector, parameters.values())))

    def with_theta(self, theta: Array) -> Self:
        """Return the kernel at another :attr:`theta`. This is for inner loops, and is unchecked."""
        slots = [(leaf, name) for leaf in self.leaves for name in leaf.learnt]
        pieces = unflatten(theta, [getattr(leaf, name) for leaf, name in slots])
        return self._replaced(
            [p if name in leaf.signed else np.exp(p) for (leaf, name), p in zip(slots, pieces)]
        )

    def with_parameters(self, values: Mapping[str, Any]) -> Self:
        """Return the kernel with some of its :attr:`parameters` replaced."""
        parameters = self.parameters
        for name in values:
            require_choice(name, "The parameter", parameters)
        return self._replaced({**parameters, **values}.values(), check=True)

    def _replaced(self, values: Iterable[Value], check: bool = False) -> Self:
        """The kernel with ``values`` for its parameters, in their order."""
        raise NotImplementedError

    def __add__(self, other: "Kernel | float") -> "Kernel":
        from bayesfin.kernels.algebra import Sum

        return Sum.of(self, other)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from bayesfin.kernels.algebra import Product

        return Product.of(self, other)

    def __radd__(self, other: float) -> "Kernel":
        return self + other

    def __rmul__(self, other: float) -> "Kernel":
        return self * other


def require_kernel(kernel: Any) -> None:
    """Refuse a class or a name where a kernel is needed."""
    if not isinstance(kernel, Kernel):
        raise ValueError(f"kernel is a {type(kernel).__name__}. Pass one such as kernels.RBF().")
