"""Two lower bounds on the evidence: the best Gaussian's, and one from a bound on each term."""

from collections.abc import Callable
from typing import cast

import numpy as np

from bayesfin.gp.laplace import laplace
from bayesfin.gp.likelihoods import Bernoulli, Poisson, Triple
from bayesfin.gp.sites import Approximation, Model, Proposal, Sites, settle
from bayesfin.validation import Array


def variational(model: Model) -> Approximation:
    r"""Find the Gaussian :math:`q` with the highest evidence lower bound.

    .. math:: \mathcal{L} = \sum_i \mathbb{E}_q[\log p(y_i \mid f_i)]
              - \operatorname{KL}(q \,\Vert\, p(f))

    The best :math:`q` is the prior times sites (Opper and Archambeau, 2009). Their precisions
    are the curvatures of the log likelihood, averaged over :math:`q`.
    """
    return _maximise(model, model.likelihood.expected)


def termwise_bound(model: Model) -> Approximation:
    """Put a parabola under each log likelihood term, and raise the integral of their product.

    This is :func:`variational` with the parabola's expectation in place of the term's own, so its
    bound is never the higher of the two (Nickisch and Rasmussen, 2008).
    """
    return _maximise(model, cast(Bernoulli, model.likelihood).expected_bound)


def _maximise(model: Model, expected: Callable[[Array, Array, Array], Triple]) -> Approximation:
    K, y, likelihood, mean, max_iterations = model

    def propose(sites: Sites) -> Proposal:
        g, variance = sites.mean, sites.variance
        value, by_mean, by_variance = expected(y, mean + g, variance)
        kl = (sites.weights @ g - sites.precision @ variance + sites.log_determinant) / 2
        return Proposal(float(value.sum() - kl), -2 * by_variance, by_mean - 2 * by_variance * g)

    start = laplace(Model(K, y, likelihood, mean)).sites
    if isinstance(likelihood, Poisson):
        # Laplace leaves a zero count so uncertain that its expected rate can be astronomical.
        precision = np.maximum(start.precision, 0.1)
        start = Sites(K, precision, start.weights + precision * start.mean)
    return settle(start, propose, max_iterations, ascend=True)
