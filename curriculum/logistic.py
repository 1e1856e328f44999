"""Logistic regression, for the curriculum and the learner that tell two sets of samples apart."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from curriculum.space import Array


def log_odds(features: Array, label: Array, weight: Array | float, ridge: float) -> Array:
    """(M,) the fitted log-odds that each of the samples (M, F) has a true `label` (M,)."""
    features = np.column_stack([features, np.ones(len(features))])
    signed = features * np.where(label, 1, -1)[:, None]

    def loss(slopes: Array) -> tuple[float, Array]:
        margin = signed @ slopes
        missed, pull = -(weight * log_expit(margin)).sum(), (weight * expit(-margin)) @ signed
        return ridge * slopes @ slopes / 2 + missed, ridge * slopes - pull

    return features @ minimize(loss, np.zeros(signed.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
