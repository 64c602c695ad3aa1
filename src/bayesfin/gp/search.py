"""Maximise the evidence from several starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from bayesfin.gp.coordinates import Coordinates
from bayesfin.gp.posterior import Posterior
from bayesfin.gp.problem import Problem
from bayesfin.inference.priors import Prior
from bayesfin.kernels import Kernel, Range
from bayesfin.kernels.parameters import Default, Value, flatten
from bayesfin.results import progress_bar
from bayesfin.validation import Array

#: Each start climbs until an iteration gains fewer nats than this. Only the best goes further.
ROUGH_TOLERANCE = 1e-5
#: Random points that compete for each start.
TRIES = 3
#: The factor by which equal lengthscales are moved apart, each way.
PARTING = 3.0


class Summit(NamedTuple):
    """Where one climb ended."""

    value: float
    z: Array
    parameters: dict[str, Value]
    converged: bool


@dataclass(frozen=True)
class Search:
    """A search for the highest log evidence plus log ``priors``."""

    kind: type[Posterior]
    problem: Problem
    space: Coordinates
    priors: Mapping[str, Prior]
    max_iterations: int

    def run(self, count: int, rng: np.random.Generator) -> list[Summit]:
        """Climb from ``count`` starts, and return the summits, best first."""
        summits = self._climb_all(self._starts(count, rng))
        if (wide := self._for_distant_line()) is not None:
            summits += wide._climb_all(wide._starts(count, rng))
        return sorted(summits, key=lambda summit: -summit.value)

    def posterior_at(self, values: dict[str, Value]) -> Posterior:
        """The posterior with ``values`` in place of those that the problem has."""
        options = {name: values.get(name, own) for name, own in self.problem.options.items()}
        return self.kind.compute(self._kernel_at(values), self.problem.X, self.problem.y, **options)

    def _kernel_at(self, values: dict[str, Value]) -> Kernel:
        kernel = self.problem.kernel
        return kernel._replaced([values.get(name, own) for name, own in kernel.parameters.items()])

    def _for_distant_line(self) -> "Search | None":
        """The search with far larger steps in the mean, if the kernel calls for them.

        A line far from the origin has an intercept as large as the kernel's prior out there.
        A method that has to climb to its mean never gets so far in steps of the targets' size.
        """
        ranges, kernel = self.space.ranges, self._kernel_at(self.space.values(self.space.middle))
        low, high, *_ = ranges.get("prior_mean", (-np.inf, np.inf))
        far = kernel.forward_diagonal(self.problem.X)[0].mean() ** 0.5
        if far < 2 * (high - low):
            return None
        wide = {"prior_mean": Range(low - far, high + far, positive=False)}
        return replace(self, space=Coordinates(ranges | wide, self.priors))

    def _height(self, z: Array) -> float:
        """The objective, or minus infinity where it cannot be computed."""
        return self._objective(z.clip(*self.space.bounds), with_slope=False)[0]

    @np.errstate(all="ignore")
    def _objective(self, z: Array, with_slope: bool = True) -> tuple[float, Array]:
        values, failure = self.space.values(z), (-np.inf, np.zeros_like(z))
        try:
            post = self.posterior_at(values)
            slopes = post._gradient() if with_slope else {n: 0 * v for n, v in values.items()}
        except np.linalg.LinAlgError:
            return failure
        log_prior = 0.0
        for name, prior in self.priors.items():
            density, slope = prior(values[name])
            if self.space.ranges[name].positive:  # the density of its logarithm
                density, slope = density + np.log(values[name]).sum(), slope * values[name] + 1
            log_prior, slopes[name] = log_prior + density, slopes[name] + slope
        value = float(post.log_evidence + log_prior)
        slope = flatten(slopes[name] for name in values) * self.space.unit
        return (value, slope) if np.isfinite(value + slope.sum()) else failure

    def _starts(self, count: int, rng: np.random.Generator) -> list[Array]:
        """The user's values if there are any, the middle, the low end, and a Latin hypercube."""
        space, half, middle = self.space, self.space.half, self.space.middle
        values = self.problem.kernel.parameters | self.problem.options
        given = {n: values[n] for n, r in space.ranges.items() if _was_chosen(values[n], r.keep)}
        kept = {name: value for name, value in given.items() if space.ranges[name].keep}
        own = space.moved(middle, given)
        # The user's values come first, unless they are hopeless in the units of these data.
        inside = np.abs(own - own.clip(*space.bounds)).max() < 1
        usable = len(given) > len(kept) and inside and self._height(own) > -np.inf
        peaks = {
            name: self._peaks(name, own if usable else space.moved(middle, kept))
            for name, r in space.ranges.items()
            if r.keep and r.positive and name not in kept and np.ndim(r.low) == 0
        }

        def settled(z: Array, rank: int) -> Array:
            return space.moved(z, kept | {name: p[rank % len(p)] for name, p in peaks.items()})

        # The low end, with short lengths and little noise, finds detail that others call noise.
        starts = [settled(z, 0) for z in (own, middle, -half * space.positive)][not usable :]
        rest = count - len(starts)
        sizes = [np.size(r.low) for r in space.ranges.values()]
        strata = np.repeat([rng.permutation(max(rest, 0)) for _ in sizes], sizes, axis=0)
        signed = ~space.positive & (np.repeat(sizes, sizes) > 1)
        for i in range(rest):
            shares = rng.random((TRIES, len(half)))
            shares = np.where(signed, shares, (strata[:, i] + shares) / rest)
            starts.append(
                max((settled(half * (2 * s - 1), i + 1) for s in shares), key=self._height)
            )
        return starts[:count]

    def _peaks(self, name: str, z: Array) -> Array:
        """Scan a period evenly in frequency, and return its peaks, best first."""
        low, high = self.space.ranges[name][:2]
        periods = 1 / np.linspace(1 / high, 1 / low, int(np.clip(6 * high / low, 20, 600)))
        scan = progress_bar(periods, f"Scanning {name}")
        heights = np.array([self._height(self.space.moved(z, {name: p})) for p in scan])
        padded = np.pad(heights, 1, constant_values=-np.inf)
        peaks = np.flatnonzero((heights >= padded[:-2]) & (heights >= padded[2:]))
        return periods[peaks[np.argsort(-heights[peaks], kind="stable")]]

    def _climb(self, z: Array, tolerance: float) -> Summit:
        """Run L-BFGS from ``z`` until an iteration gains fewer than ``tolerance`` nats.

        ``inference.maximise`` seeks a stationary point, and the evidence often has none: it has
        long level ridges, it rises up to a bound for noise-free targets or separable labels, and
        round-off roughens it when the noise is small.
        """
        z, n = z.clip(*self.space.bounds), len(self.problem.y)
        floor, slope = first = self._objective(z)
        # In a box L-BFGS first steps by the whole gradient, so keep that within one unit of z.
        n = max(n, np.abs(slope).max())
        if floor == -np.inf:
            return Summit(floor, z, self.space.values(z), False)
        top, best, history = floor, z, [floor]

        def loss(point: Array) -> tuple[float, Array]:
            nonlocal top, best
            value, slope = first if np.array_equal(point, z) else self._objective(point)
            if value > top:
                top, best = value, point.copy()
            # An infinite loss would end the search. A finite one makes it step back.
            return (floor - (value if value > -np.inf else floor - n)) / n, -slope / n

        def stop_when_level(_: Array) -> None:
            history.append(top)
            if len(history) > 3 and history[-1] - history[-4] < 3 * tolerance:
                raise StopIteration

        options: dict[str, Any] = {"maxiter": self.max_iterations, "ftol": 0, "maxcor": 30}
        run = optimize.minimize(
            loss,
            z,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(*self.space.bounds),
            callback=stop_when_level,
            options=options | {"gtol": 10 * tolerance / n},
        )
        return Summit(top, best, self.space.values(best), run.status != 1)

    def _parted(self, summit: Summit) -> Array | None:
        """The summit's z with its equal lengthscales spread out, or ``None`` if it has none.

        Two equal terms of a sum get equal gradients, so no climb can tell them apart.
        """
        ranges, values = self.space.ranges, summit.parameters
        lengths = {name: value for name, value in values.items() if name.endswith(".lengthscale")}
        for first, length in lengths.items():
            twins = [
                name
                for name, other in lengths.items()
                if np.array_equal(ranges[name].low, ranges[first].low)  # the same columns
                and np.allclose(other / length, 1, atol=1e-3)
            ]
            if len(twins) > 1:
                factors = np.geomspace(1 / PARTING, PARTING, len(twins))
                return self.space.moved(summit.z, {n: f * length for n, f in zip(twins, factors)})
        return None

    def _climb_all(self, starts: list[Array]) -> list[Summit]:
        rough = max(self.kind.tolerance, ROUGH_TOLERANCE)
        summits = [self._climb(z, rough) for z in progress_bar(starts, "Fitting")]
        for i, summit in enumerate(summits):
            if (z := self._parted(summit)) is not None:
                summits[i] = max(summit, self._climb(z, rough), key=lambda summit: summit.value)
        leader, *others = sorted(summits, key=lambda summit: -summit.value)
        # A fresh run also frees a climb that stalled on a poor estimate of the curvature.
        final = self._climb(leader.z, self.kind.tolerance)
        level = final.converged or (leader.converged and final.value - leader.value < 0.01)
        return [final._replace(converged=level), *others]


def _was_chosen(value: Value, kept: bool) -> bool:
    """Defaults say nothing about the data, nor does a vector of ones, which only asks for ARD."""
    if value is None or isinstance(value, Default):
        return False
    return kept or not (np.size(value) > 1 and np.all(value == 1))
