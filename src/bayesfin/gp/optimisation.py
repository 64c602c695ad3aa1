"""Bayesian optimisation: find the minimum of a costly function in few evaluations (chapter 15).

:func:`minimise` runs the whole loop. For a function that Python cannot call, drive it yourself::

    study = optimisation.start([(0, 1), (5, 500)])
    x = study.ask()
    study = study.tell(x, measured_value)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize
from scipy.stats import qmc

from bayesfin import kernels, validation
from bayesfin.gp.acquisition import (
    expected_improvement,
    information_gain,
    log_expected_improvement,
    log_probability_of_improvement,
    lower_confidence_bound,
    probability_of_improvement,
)
from bayesfin.gp.exact import ExactPosterior
from bayesfin.gp.verbs import fit_quietly
from bayesfin.inference.priors import LogNormal
from bayesfin.results import Result, progress_bar, warn
from bayesfin.validation import Array, Seed

__all__ = [
    "Study",
    "expected_improvement",
    "information_gain",
    "log_expected_improvement",
    "log_probability_of_improvement",
    "lower_confidence_bound",
    "minimise",
    "probability_of_improvement",
    "start",
]

#: Scores to maximise, from the mean, the spread and the best mean, all of standardised values.
_SCORES: dict[str, Callable[[Array, Array, float], Array]] = {
    "expected_improvement": log_expected_improvement,
    "probability_of_improvement": lambda m, s, b: log_probability_of_improvement(m, s, b - 0.01),
    "confidence_bound": lambda m, s, b: -lower_confidence_bound(m, s),
}


@dataclass(frozen=True, repr=False, eq=False)
class Study(Result):
    """A search so far: the inputs ``X`` and their values ``y``. Make one with :func:`start`."""

    bounds: Array
    acquisition: str
    design: Array
    seed: int
    X: Array
    y: Array

    def tell(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Return a new study that also holds one evaluation, or several with one input a row.

        The columns of ``X`` are in the order of the bounds. Labelled rows are matched by label.
        """
        inputs = validation.as_floats(X, "X")
        single = len(validation.as_vector(y, "y")) == 1 and inputs.ndim < 2
        rows, values = validation.as_regression_data(inputs.reshape(1, -1) if single else X, y)
        rows = validation.as_matrix(rows, "X", columns=len(self.bounds))
        outside = (np.abs(self._to_cube(rows) - 0.5) > 0.5 + 1e-9).any(axis=1)
        if outside.any():
            raise ValueError(f"X holds {rows[outside][0]}, outside the bounds. Widen them.")
        return replace(self, X=np.vstack([self.X, rows]), y=np.append(self.y, values))

    def ask(self) -> Array:
        """Return the input to evaluate next. It stays the same until you :meth:`tell` more."""
        N, D = self.X.shape
        rng = np.random.default_rng([self.seed, N])
        point: Any
        if len(self.design) > N:
            point = self.design[N]
        elif not self._varies:
            point = rng.random(D)
        else:
            point = self._most_promising(rng)
        low, high = self.bounds.T
        return (low + (high - low) * point).clip(low, high)

    @property
    def best_x(self) -> Array:
        """The evaluated input of lowest posterior mean, which discounts a lucky noisy value."""
        return self.X[self._best_row]

    @property
    def best_y(self) -> float:
        """The value observed at :attr:`best_x`. If it is noisy, it is likely to flatter."""
        return float(self.y[self._best_row])

    @cached_property
    def posterior(self) -> ExactPosterior:
        """The Gaussian process behind the next :meth:`ask`, in your units."""
        model, variance = self._model, self.y.var()
        lengths = model.kernel.parameters["lengthscale"] * np.ptp(self.bounds, axis=1)
        return ExactPosterior.compute(
            kernels.Matern52(float(variance * model.kernel.parameters["variance"]), lengths),
            self.X,
            self.y,
            noise_variance=variance * model.noise_variance,
            prior_mean=self.y.mean() + self.y.std() * model.prior_mean,
        )

    @property
    def _varies(self) -> bool:
        return len(self.y) > 1 and np.ptp(self.y) > 16 * np.spacing(np.abs(self.y).max())

    @property
    def _best_row(self) -> int:
        if not len(self.y):
            raise ValueError("The study is empty. Keep what tell returns: study = study.tell(x, y)")
        modelled = self._varies and len(self.y) >= len(self.design)
        return int(np.argmin(self._model.predict(self._model.X).mean if modelled else self.y))

    def _to_cube(self, X: Array) -> Array:
        return (X - self.bounds[:, 0]) / np.ptp(self.bounds, axis=1)

    @cached_property
    def _model(self) -> ExactPosterior:
        """A fit on the unit cube. Without priors, a few points are often taken for pure noise."""
        if not self._varies:
            raise ValueError("A model needs two different values of y. Tell the study more.")
        D = len(self.bounds)
        priors: dict[str, Any] = {
            "variance": LogNormal(0.5, 1.5),
            "lengthscale": LogNormal(np.log(0.2 * np.sqrt(D)), 0.7),
            "noise_variance": LogNormal(np.log(1e-4), 4.0),
        }
        kernel = kernels.Matern52(lengthscale=np.ones(D))
        values = (self.y - self.y.mean()) / self.y.std()
        return fit_quietly(kernel, self._to_cube(self.X), values, priors=priors, restarts=1)

    def _most_promising(self, rng: np.random.Generator) -> Array:
        model, D = self._model, len(self.bounds)
        # Candidates everywhere, and at many distances from the leader, where peaks are narrow.
        steps = 10 ** rng.uniform(-3, -0.5, (128, 1)) * rng.standard_normal((128, D))
        nearby = (model.X[self._best_row] + steps).clip(0, 1)
        if self.acquisition == "thompson":
            candidates = np.vstack([qmc.Sobol(D, rng=rng).random(256), nearby])
            return candidates[model.predict(candidates).sample(1, rng).argmin()]
        best = model.predict(model.X).mean.min()

        def score(points: Array) -> Array:
            belief = model.predict(points)
            return _SCORES[self.acquisition](belief.mean, belief.std.clip(min=1e-9), best)

        def loss(point: Array) -> tuple[float, Array]:
            # One prediction serves all central differences.
            values = -score(point + 1e-5 * np.vstack([np.zeros(D), np.eye(D), -np.eye(D)]))
            return values[0], (values[1 : D + 1] - values[D + 1 :]) / 2e-5

        groups = [qmc.Sobol(D, rng=rng).random(1024), nearby]
        starts = [group[score(group).argmax()] for group in groups]
        climbs = [
            optimize.minimize(loss, x, jac=True, bounds=[(0, 1)] * D, tol=1e-6) for x in starts
        ]
        return min(climbs, key=lambda climb: climb.fun).x

    def _state(self) -> dict[str, Any]:
        state = {"acquisition": self.acquisition, "evaluations": len(self.y)}
        return state | ({"best x": self.best_x, "its value": self.best_y} if len(self.y) else {})


def start(
    bounds: ArrayLike,
    *,
    acquisition: str = "expected_improvement",
    initial: int | None = None,
    rng: Seed = 0,
) -> Study:
    """Return an empty study, whose model is a Matérn 5/2 process with learnt noise.

    Parameters
    ----------
    bounds
        A pair (low, high) for each of the D inputs. Pass an input that spans orders of
        magnitude as its logarithm.
    acquisition
        ``"expected_improvement"``; ``"probability_of_improvement"``, by a margin of 1% of the
        values' standard deviation; ``"confidence_bound"``, two standard deviations below the
        mean; or ``"thompson"``, which draws a function at 384 points and suits a small D.
    initial
        How many points of a Latin hypercube come first. The default is 2 D + 2.
    """
    box = np.atleast_2d(validation.as_floats(bounds, "bounds"))
    if box.shape[1:] != (2,) or not box.size or (box[:, 0] >= box[:, 1]).any():
        raise ValueError(f"bounds is {box.tolist()}. Pass (low, high) with low < high, per input.")
    validation.require_choice(acquisition, "acquisition", [*_SCORES, "thompson"])
    D, rng = len(box), np.random.default_rng(rng)
    count = 2 * D + 2 if initial is None else validation.as_count(initial, "initial", minimum=2)
    design = qmc.LatinHypercube(D, rng=rng).random(count)
    return Study(box, acquisition, design, int(rng.integers(2**63)), np.empty((0, D)), np.empty(0))


def minimise(
    function: Callable[[Array], Any], bounds: ArrayLike, evaluations: int = 20, **options: Any
) -> Study:
    """Evaluate ``function`` where the acquisition says, and return the study. Negate to maximise.

    ``function`` takes an array of D inputs and returns one number. ``evaluations`` includes the
    initial points, and ``options`` are those of :func:`start`.
    """
    study = start(bounds, **options)
    for _ in progress_bar(range(validation.as_count(evaluations, "evaluations")), "Minimising"):
        x = study.ask()
        study = study.tell(x, validation.as_number(function(x.copy()), f"function({x})"))
    if len(study.y) <= len(study.design):
        warn("The initial points used up all evaluations, so none was guided. Allow more.")
    elif not study._varies:
        warn("function had the same value everywhere. Check it and the bounds.")
    elif study._model._found_nothing:
        warn("The values look like independent noise, so best_x may be luck. Evaluate more.")
    return study
