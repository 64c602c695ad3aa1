"""A simulated market, on which an estimate can be compared with the truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfin.latent.columns import as_degrees_of_freedom
from bayesfin.results import Result
from bayesfin.validation import Seed, as_count, require_dense


@dataclass(frozen=True, repr=False, eq=False)
class Market(Result):
    """What :func:`simulate_market` returns.

    Attributes
    ----------
    returns : DataFrame
        Daily returns as decimals, dates by assets. Their true mean is zero.
    covariance : DataFrame
        The true covariance of one day's returns.
    sectors : Series
        Each asset's sector, numbered from 0.
    """

    returns: pd.DataFrame
    covariance: pd.DataFrame
    sectors: pd.Series

    def _state(self) -> dict[str, Any]:
        days, assets = self.returns.shape
        return {"days": days, "assets": assets, "sectors": self.sectors.nunique()}


def simulate_market(
    assets: int = 100,
    days: int = 250,
    *,
    sectors: int = 10,
    nu: float | None = None,
    rng: Seed = None,
) -> Market:
    r"""Draw independent days from a factor model with covariance :math:`B B^\top + \Psi`.

    Each asset has a beta between 0.5 and 1.5 to a market that moves 1% a day, an exposure of
    0.4% to 1% to its sector, and noise of its own between 0.8% and 2%. For one seed, the
    covariance does not depend on ``days`` or ``nu``.

    Parameters
    ----------
    assets, days, sectors : int
        The size of the market.
    nu : float, optional
        Degrees of freedom, above 2, of Student-t days with the same covariance. By default
        days are Gaussian.
    rng : int or Generator, optional
    """
    N, T, K = as_count(assets, "assets"), as_count(days, "days"), as_count(sectors, "sectors")
    require_dense(N, "The covariance of returns", "fewer assets")
    nu = None if nu is None else as_degrees_of_freedom(nu)
    rng = np.random.default_rng(rng)
    sector = np.arange(N) * min(K, N) // N
    B = np.zeros((N, 1 + K))
    B[:, 0] = 0.01 * rng.uniform(0.5, 1.5, N)
    B[np.arange(N), 1 + sector] = rng.uniform(0.004, 0.01, N)
    noise = rng.uniform(0.008, 0.02, N)
    draws = rng.standard_normal((T, 1 + K + N))
    R = draws[:, : 1 + K] @ B.T + noise * draws[:, 1 + K :]
    if nu is not None:
        R *= np.sqrt((nu - 2) / rng.chisquare(nu, (T, 1)))
    names = [f"S{n:0{len(str(N - 1))}d}" for n in range(N)]
    dates = np.busday_offset(np.datetime64("2000-01-03"), np.arange(T)).astype("datetime64[us]")
    return Market(
        pd.DataFrame(R, pd.DatetimeIndex(dates), names),
        pd.DataFrame(B @ B.T + np.diag(noise**2), names, names),
        pd.Series(sector, names, name="sector"),
    )
