import numpy as np
import pandas as pd
import pytest
import quantile_salaries as replication
from helpers import ROOT
from scipy import stats

from bayesfin import quantiles
from bayesfin.course.salaries import broad_priors, quartiles, salaries
from bayesfin.results import DoubtfulResult


def recorded(name):
    return pd.read_csv(ROOT / "book" / "results" / f"{name}.csv", skiprows=1)


def test_the_salary_tables_of_the_thesis():
    scores, top = replication.tables()
    assert list(scores.index) == list(salaries().index)
    assert (scores - replication.PRINTED_SCORES).abs().max(axis=None) < 0.15
    assert list(top["Our family"]) == list(top["Printed family"])
    assert top["Difference (%)"].abs().max() < 0.2
    record = recorded("quantile_table_10_2")[replication.FAMILIES]
    ours = record.map(lambda cell: float(cell.split()[0]))
    assert ours.to_numpy() == pytest.approx(scores.to_numpy(), abs=0.01)


def test_the_evidence_depends_on_the_prior_and_the_mean_log_likelihood_does_not():
    narrow, wide = (replication.compare("NL", broad_priors(width)) for width in (100, 1000))
    change = (wide.summary() - narrow.summary().drop(columns="rejected")).loc["gamma"]
    assert change["log_evidence"] == pytest.approx(-2 * np.log(10), abs=0.01)
    assert change["mean_log_likelihood"] == pytest.approx(0, abs=1e-3)
    assert (wide.best.family, wide.best_by_evidence.family) == ("lognormal", "gamma")
    assert wide.summary()["probability"].sum() == pytest.approx(1)


def test_none_fits_is_flagged():
    with pytest.warns(DoubtfulResult, match="None of the families fits") as caught:
        result = quantiles.compare([0.1, 0.5, 0.9], [1e-5, 50, 51], 5000, quantiles.FAMILIES[:7])
    assert result.none_fits
    assert len(caught) == 1
    assert "not rejected: none" in repr(result)


def test_the_default_families_suit_the_values():
    assert list(quantiles.compare([0.25, 0.75], [-1, 2], 100, rng=0).fits) == ["normal"]
    assert set(quantiles.compare([0.25, 0.75], [1, 2], 100, rng=0).fits) == {
        *quantiles.FAMILIES[:7]
    }
    with pytest.raises(ValueError, match="no family"):
        quantiles.compare([0.5], [1], 100)


def test_the_algorithm_reaches_each_fit():
    report = [0.25, 0.5, 0.75], [-1, 0, 1], 500
    result = quantiles.compare(*report, "student_t", algorithm="quadrature", rng=0)
    assert result.best.algorithm == "quadrature"


def test_names_and_scipy_families_mix():
    priors = {"fisk": {"c": stats.lognorm(2)}}
    result = quantiles.compare(*quartiles("UK"), ["lognormal", stats.fisk], priors=priors, rng=0)
    top = result.quantile_summary(0.99)
    assert not result.summary()["rejected"].any()
    assert top.loc["fisk", "5%"] > top.loc["lognormal", "95%"]
    with pytest.raises(ValueError, match="A key of priors"):
        quantiles.compare(*quartiles("UK"), ["lognormal"], priors=priors)


@pytest.mark.filterwarnings("ignore:None of the families fits")
@pytest.mark.parametrize(("N", "M"), [(1000, 5), (20, 20)])
def test_the_p_value_is_uniform_under_a_true_family_only(N, M):
    rng, levels = np.random.default_rng(0), (np.arange(M) + 0.5) / M

    def p_value(law):
        x = np.quantile(law.rvs(size=N, random_state=rng), levels, method="hazen")
        return quantiles.compare(
            levels, x, N, "normal", method="hazen", draws=400, rng=0
        ).best.p_value

    assert stats.kstest([p_value(stats.norm()) for _ in range(60)], "uniform").pvalue > 1e-3
    assert stats.kstest([p_value(stats.cauchy()) for _ in range(20)], "uniform").pvalue < 1e-3
