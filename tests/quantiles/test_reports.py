import numpy as np
import pandas as pd
import pytest

from bayesfin import quantiles
from bayesfin.quantiles.reports import _RANK, as_report

QUARTILES = [0.25, 0.5, 0.75]


@pytest.mark.parametrize("method", _RANK)
@pytest.mark.parametrize("N", [1, 2, 10, 37, 100])
def test_ranks_are_numpys(method, N):
    levels = np.r_[np.arange(1, 64) / 64, np.arange(1, 100) / 100, 1e-6, 1 - 1e-6]
    expected = np.quantile(np.arange(1.0, N + 1), levels, method=method)
    assert quantiles.ranks(levels, N, method) == pytest.approx(expected)


@pytest.mark.parametrize("method", _RANK)
def test_whatever_numpy_reports_is_accepted(method):
    rng = np.random.default_rng(0)
    for N in (2, 5, 12, 1000):
        levels = rng.uniform(size=15)
        values = np.quantile(rng.normal(size=N), levels, method=method)
        _, x, k, _ = as_report(levels, values, N, method)
        assert (np.diff(k) > 0).all()
        assert list(x) == sorted(set(values))


def test_order_repeats_shape_and_labels_do_not_matter():
    labelled = pd.Series(QUARTILES, list("abc")), pd.Series([4.5, 2, 3], list("cab"))
    repeated = [0.75, 0.25, 0.5, 0.25], [[4.5], [2], [3], [2]]
    for levels, values in labelled, repeated:
        q, x, _, _ = as_report(levels, values, 100, "linear")
        assert (list(q), list(x)) == (QUARTILES, [2, 3, 4.5])


@pytest.mark.parametrize(
    ("levels", "values", "N", "options", "message"),
    [
        ([25, 50, 75], [2, 3, 4.5], 100, {}, "levels is 25 .* Divide percentages by 100"),
        ([0, 1], [10, 20], 100, {"family": "normal"}, "levels is 0 at row 0.* strictly between"),
        ([0.5, 1], [10, 20], 100, {}, "levels is 1 at row 1"),
        (QUARTILES, [0, 3, 4.5], 100, {}, "values has 0 at level 0.25, but lognormal"),
        (QUARTILES, [3, 2, 4.5], 100, {}, "must rise"),
        (QUARTILES, [2, 2, 4.5], 100, {}, "no ties"),
        ([0.25, 0.25, 0.75], [2, 3, 4.5], 100, {}, "One level has one value"),
        (QUARTILES, [2, 3, 4.5], 1, {}, "one observation"),
        ([0.51, 0.52, 0.9], [2, 3, 4.5], 10, {"method": "inverted_cdf"}, "one observation"),
        (QUARTILES, [2, 3, 4.5], 2, {}, "one line"),
        (QUARTILES, [2, 3], 100, {}, "shape"),
        (QUARTILES, [2, 3, 4.5], None, {}, "sample_size"),
        (QUARTILES, [2, 3, 4.5], 1e15, {}, "rounding"),
        ([0.5], [3], 100, {}, "too few"),
    ],
)
def test_impossible_reports_are_refused(levels, values, N, options, message):
    with pytest.raises(ValueError, match=message):
        quantiles.match(levels, values, N, **options)
