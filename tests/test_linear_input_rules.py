"""Every public function of ``linear`` follows the rules for inputs."""

import numpy as np
import pytest
from helpers import noisy_wave
from input_rules import Call, trials, untried

from bayesfin import linear

x, y, x_new = noisy_wave()
features, new_features = (np.column_stack([np.sin(t), np.cos(t), t**0]) for t in (x, x_new))
posterior = linear.fit(features, y)


def moments(result):
    return result.mean, result.covariance


CALLS = [
    Call(
        linear.condition,
        dict(features=features, y=y, prior_variance=2.0, noise_variance=0.1, prior_mean=0.5),
        moments,
        units=[
            ({"y": 1, "prior_variance": 2, "noise_variance": 2, "prior_mean": 1}, (1, 2)),
            ({"features": 1, "prior_variance": -2, "prior_mean": -1}, (-1, -2)),
        ],
        rows=[("features", "y")],
        signed=["prior_mean"],
    ),
    Call(
        linear.fit,
        dict(features=features, y=y),
        moments,
        units=[({"y": 1}, (1, 2)), ({"features": 1}, (-1, -2))],
        rows=[("features", "y")],
    ),
    Call(posterior.predict, dict(features=new_features), moments),
    Call(posterior.sample, dict(n=3, rng=0)),
    Call(posterior.predict(new_features).sample, dict(n=3, rng=0)),
]


@pytest.mark.parametrize("trial", trials(CALLS))
def test_rule(trial):
    trial()


def test_no_public_function_is_left_out():
    assert untried(CALLS, linear) == []


def test_the_trials_catch_a_careless_function():
    def careless(y):
        return np.cumsum(y)[3] + 1

    call = Call(careless, dict(y=y), units=[({"y": 1}, (1,))], shifts=[(["y"], (1,))], rows=[["y"]])
    failed = set()
    for trial in trials([call]):
        try:
            trial.values[0]()
        except (Exception, pytest.fail.Exception):
            failed.add(trial.id.partition("-")[2])
    faults = {f"y-{kind}" for kind in ("nan", "infinite", "text", "empty", "extra axes")}
    assert failed == {*faults, "shuffled y", "shifted y", "y times 1e-06", "y times 1e+06"}
    assert untried(CALLS[1:], linear) == ["condition"]
