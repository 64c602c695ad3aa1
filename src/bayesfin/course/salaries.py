"""The income quartiles of eight European countries, as the thesis prints them."""

from typing import Any

import pandas as pd
from scipy import stats

from bayesfin.validation import as_positive, require_choice

#: The levels of the three quartiles.
LEVELS = (0.25, 0.5, 0.75)

_ROWS = {
    "EL": ("Greece", 12918, 4930, 7500, 11000),
    "ES": ("Spain", 19177, 8803, 13681, 20413),
    "FR": ("France", 21325, 16185, 21713, 29008),
    "IT": ("Italy", 24969, 10699, 16247, 22944),
    "LU": ("Luxembourg", 10292, 23964, 33818, 48692),
    "NL": ("Netherlands", 12748, 16879, 22733, 30327),
    "SE": ("Sweden", 11635, 17794, 25164, 33365),
    "UK": ("United Kingdom", 17645, 14897, 21136, 30151),
}


def salaries() -> pd.DataFrame:
    """Quartiles of yearly income in 2016, in euros, with the size of each survey.

    The figures are Eurostat's ("Distribution of income by quantiles", EU-SILC and ECHP
    surveys), as printed in Table 10.1 of Nirwan (2020), which calls them salaries.
    """
    columns = ["country", "sample_size", "25%", "50%", "75%"]
    return pd.DataFrame.from_dict(_ROWS, orient="index", columns=columns)


def quartiles(code: str) -> tuple[tuple[float, ...], tuple[int, ...], int]:
    """One country's levels, values and sample size: the first arguments of ``quantiles.match``."""
    require_choice(code, "code", _ROWS)
    return LEVELS, _ROWS[code][2:], _ROWS[code][1]


def broad_priors(width: float = 100.0) -> dict[str, dict[str, Any]]:
    """Gaussian priors of one width for the thesis's six families, on values over their median.

    The thesis gives no width. A positive parameter gets the positive half of the Gaussian.
    """
    width = as_positive(width, "width")
    half = stats.halfnorm(scale=width)
    return {
        "weibull": {"shape": half, "scale": half},
        "lognormal": {"mu": stats.norm(scale=width), "sigma": half},
        "gamma": {"shape": half, "rate": half},
        "inverse_gamma": {"shape": half, "scale": half},
        "frechet": {"shape": half, "scale": half},
        "chi_square": {"dof": half},
    }
