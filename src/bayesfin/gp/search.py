"""Maximise the evidence from several starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from bayesfin.gp.coordinates import Coordinates
from bayesfin.gp.posterior import Posterior
from bayesfin.inference.priors import Prior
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
    converged: bool


@dataclass(frozen=True)
class Search:
    """A search for the highest log evidence plus log ``priors``."""

    posterior_at: Callable[[dict[str, Value]], Posterior]
    space: Coordinates
    priors: Mapping[str, Prior]
    observations: int
    max_iterations: int

    def height(self, z: Array) -> float:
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

    def starts(self, count: int, values: dict[str, Value], rng: np.random.Generator) -> list[Array]:
        """The user's values if there are any, the middle, the low end, and a Latin hypercube."""
        space, half, middle = self.space, self.space.half, self.space.middle
        given = {n: values[n] for n, r in space.ranges.items() if _was_chosen(values[n], r.keep)}
        kept = {name: value for name, value in given.items() if space.ranges[name].keep}
        own = space.moved(middle, given)
        # The user's values come first, unless they are hopeless in the units of these data.
        inside = np.abs(own - own.clip(*space.bounds)).max() < 1
        usable = len(given) > len(kept) and inside and self.height(own) > -np.inf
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
                max((settled(half * (2 * s - 1), i + 1) for s in shares), key=self.height)
            )
        return starts[:count]

    def _peaks(self, name: str, z: Array) -> Array:
        """Scan a period evenly in frequency, and return its peaks, best first."""
        low, high = self.space.ranges[name][:2]
        periods = 1 / np.linspace(1 / high, 1 / low, int(np.clip(6 * high / low, 20, 600)))
        scan = progress_bar(periods, f"Scanning {name}")
        heights = np.array([self.height(self.space.moved(z, {name: p})) for p in scan])
        padded = np.pad(heights, 1, constant_values=-np.inf)
        peaks = np.flatnonzero((heights >= padded[:-2]) & (heights >= padded[2:]))
        return periods[peaks[np.argsort(-heights[peaks], kind="stable")]]

    def climb(self, z: Array, tolerance: float) -> Summit:
        """Run L-BFGS from ``z`` until an iteration gains fewer than ``tolerance`` nats.

        ``inference.maximise`` seeks a stationary point, and the evidence often has none: it has
        long level ridges, it rises up to a bound for noise-free targets or separable labels, and
        round-off roughens it when the noise is small.
        """
        z, n = z.clip(*self.space.bounds), self.observations
        floor, slope = first = self._objective(z)
        # In a box L-BFGS first steps by the whole gradient, so keep that within one unit of z.
        n = max(n, np.abs(slope).max())
        if floor == -np.inf:
            return Summit(floor, z, False)
        best, history = Summit(floor, z, True), [floor]

        def loss(point: Array) -> tuple[float, Array]:
            nonlocal best
            value, slope = first if np.array_equal(point, z) else self._objective(point)
            if value > best.value:
                best = Summit(value, point.copy(), True)
            # An infinite loss would end the search. A finite one makes it step back.
            return (floor - (value if value > -np.inf else floor - n)) / n, -slope / n

        def stop_when_level(_: Array) -> None:
            history.append(best.value)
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
        return best._replace(converged=run.status != 1)

    def _parted(self, z: Array) -> Array | None:
        """``z`` with its equal lengthscales spread out, or ``None`` if it has none.

        Two equal terms of a sum get equal gradients, so no climb can tell them apart.
        """
        ranges, values = self.space.ranges, self.space.values(z)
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
                return self.space.moved(z, {name: f * length for name, f in zip(twins, factors)})
        return None

    def run(self, starts: list[Array], tolerance: float) -> list[Summit]:
        """Climb from each start, and return the summits, best first."""
        rough = max(tolerance, ROUGH_TOLERANCE)
        summits = [self.climb(z, rough) for z in progress_bar(starts, "Fitting")]
        for i, summit in enumerate(summits):
            if (z := self._parted(summit.z)) is not None:
                summits[i] = max(summit, self.climb(z, rough), key=lambda summit: summit.value)
        leader, *others = sorted(summits, key=lambda summit: -summit.value)
        # A fresh run also frees a climb that stalled on a poor estimate of the curvature.
        final = self.climb(leader.z, tolerance)
        level = final.converged or (leader.converged and final.value - leader.value < 0.01)
        return [final._replace(converged=level), *others]


def _was_chosen(value: Value, kept: bool) -> bool:
    """Defaults say nothing about the data, nor does a vector of ones, which only asks for ARD."""
    if value is None or isinstance(value, Default):
        return False
    return kept or not (np.size(value) > 1 and np.all(value == 1))
