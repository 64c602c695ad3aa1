"""Every public function of ``quantiles`` follows the rules for inputs."""

import numpy as np
import pytest
from input_rules import Call, trials, untried
from scipy import stats

from bayesfin import quantiles

levels, values = np.array([0.1, 0.25, 0.5, 0.9]), np.array([1.4, 2.1, 3.0, 5.2])
ranks = np.array([2, 5.5, 10, 18])
REPORT = dict(levels=levels, values=values, sample_size=20)
QUICK = dict(draws=400, rng=0)
ON_A_GRID = dict(QUICK, algorithm="quadrature", quiet=True)
UNITS, SHIFTS, ROWS = [({"values": 1}, (1,))], [(["values"], (1,))], [("levels", "values")]
ANY_SHAPE = "it acts on each entry of an array of any shape"
fit = quantiles.match(**REPORT, **QUICK)
comparison = quantiles.compare(**REPORT, families=["gamma", "normal"], **QUICK)


def top(fit):
    return fit.quantile(0.9)


def fitting(function, arguments, read=top, **options):
    return Call(function, arguments | QUICK, read, units=UNITS, rows=ROWS, **options)


def of_family(family):
    """Both scores are densities of the four values, so they follow the unit too."""
    name = getattr(family, "name", family)
    return Call(
        lambda values: quantiles.match(levels, values, 200, family, **ON_A_GRID),
        dict(values=values),
        lambda fit: (top(fit), np.exp(fit.log_evidence), np.exp(fit.mean_log_likelihood)),
        units=[({"values": 1}, (1, -4, -4))],
        shifts=[(["values"], (1, 0, 0))] * (name in ("normal", "student_t", "logistic")),
        exempt={"values": "they are read before the family is, as the first call tries"},
        label=f"match {name}",
    )


CALLS = [
    fitting(quantiles.match, dict(REPORT, family="lognormal", method="hazen", algorithm="auto")),
    *map(of_family, [*quantiles.FAMILIES, stats.logistic]),
    fitting(
        quantiles.cdf_regression,
        dict(levels=levels, values=values, family="normal", noise_scale=0.05, algorithm="auto"),
        shifts=SHIFTS,
    ),
    fitting(
        quantiles.compare,
        dict(REPORT, families=["gamma", "normal"], method="hazen", algorithm="auto"),
        lambda comparison: top(comparison.best),
    ),
    Call(comparison.quantile_summary, dict(level=0.9)),
    Call(fit.quantile, dict(level=levels), np.ravel, exempt={"level-extra axes": ANY_SHAPE}),
    Call(fit.cdf, dict(x=values), np.ravel, exempt={"x-extra axes": ANY_SHAPE}),
    Call(fit.pdf, dict(x=values), np.ravel, exempt={"x-extra axes": ANY_SHAPE}),
    Call(fit.sample, dict(n=3, rng=0)),
    Call(
        quantiles.ranks,
        dict(levels=levels, sample_size=20, method="hazen"),
        np.ravel,
        exempt={"levels-extra axes": ANY_SHAPE},
    ),
    Call(
        quantiles.log_density,
        dict(values=values, ranks=ranks, sample_size=20, distribution=stats.gamma(3)),
        rows=[("values", "ranks")],
    ),
    Call(
        quantiles.sample,
        dict(ranks=ranks, sample_size=20, distribution=stats.gamma(3), draws=3, rng=0),
    ),
    Call(
        quantiles.distribution_free_interval,
        dict(observations=np.sin(np.arange(30)), level=0.4, confidence=0.8),
        units=[({"observations": 1}, (1, 1))],
        shifts=[(["observations"], (1, 1))],
        rows=[["observations"]],
    ),
]


@pytest.mark.parametrize("trial", trials(CALLS))
def test_rule(trial):
    trial()


def test_no_public_function_is_left_out():
    assert untried(CALLS, quantiles) == []


def test_nuts_follows_the_unit_within_monte_carlo_error():
    # Round-off sends a chain down another path, so only the distribution stays the same.
    grid = quantiles.match(**REPORT, family="normal", rng=0)
    moved = 1e-6 * (values + 1e4)
    nuts = quantiles.match(levels, moved, 20, "normal", algorithm="nuts", draws=2000, rng=0)
    below = np.mean(1e6 * top(nuts) - 1e4 < np.median(top(grid)))
    assert below == pytest.approx(0.5, abs=4 * np.sqrt(0.25 / 1000))
    assert nuts.log_evidence == pytest.approx(grid.log_evidence + 4 * np.log(1e6), abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quantiles.compare(**REPORT, priors=stats.norm()), "Pass a dict"),
        (lambda: quantiles.compare(**REPORT, priors={"gamma": stats.norm()}), "Pass a dict"),
        (lambda: comparison.quantile_summary(99), "by 100"),
        (lambda: quantiles.cdf_regression(levels, values[1:]), "values has shape"),
        (lambda: quantiles.cdf_regression(levels, values[::-1]), "must rise"),
    ],
)
def test_mismatches_and_impossible_values_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
