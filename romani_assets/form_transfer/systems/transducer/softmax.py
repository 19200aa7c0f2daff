"""A conditional logit with few features, fitted by Newton's method."""

import numpy as np

from romani_assets.form_transfer.array_types import Booleans, Floats, Integers

# The L2 penalty on the distance from the initial weights.
_RIDGE = 20.0
_NEWTON_STEPS = 2


def fit_softmax(
    features: Floats, valid: Booleans, labels: Integers, case_weights: Floats, initial: Floats
) -> Floats:
    """Fit weights to [feature, candidate, case] `features`, skipping cases whose label is not `valid`."""
    cases = np.arange(len(labels))
    case_weights = (case_weights * valid[labels, cases]).astype(np.float32)
    case, candidate = np.nonzero(valid.T)
    offsets = case.searchsorted(cases)
    flat = features.reshape(len(features), -1)
    margins = flat.take(candidate * len(cases) + case, axis=1)
    margins -= flat.take((labels * len(cases) + cases)[case], axis=1)
    weights = initial.astype(np.float32)
    for _ in range(_NEWTON_STEPS):
        scores = weights @ margins
        odds = np.exp(scores - np.maximum.reduceat(scores, offsets)[case])
        terms = margins * (odds / np.add.reduceat(odds, offsets)[case])
        means = np.add.reduceat(terms, offsets, axis=1)
        gradient = means @ case_weights + _RIDGE * (weights - initial)
        hessian = (terms * case_weights[case]) @ margins.T - (means * case_weights) @ means.T
        weights -= np.linalg.solve(hessian + _RIDGE * np.eye(len(initial)), gradient)
    return weights
