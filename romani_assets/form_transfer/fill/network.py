"""A small feedforward network that scores competing candidates, trained with Adam on a softmax loss."""

import numpy as np
from scipy.special import softmax

from romani_assets.form_transfer.array_types import Booleans, Floats

_HIDDEN_SIZE = 32
_BATCH_SIZE = 128
_EPOCHS = 8
_MAX_STEPS = 1200
_LEARNING_RATE = 0.005
_WEIGHT_DECAY = 1.0


class CandidateNetwork:
    """Scores [group, candidate, feature] arrays. Feature 0 is a log probability, and the untrained score."""

    def __init__(self, features: Floats, valid: Booleans, targets: Floats) -> None:
        """Fit to `targets`, a [group, candidate] array of label weights."""
        random, feature_count = np.random.default_rng(0), features.shape[2]
        sample = features[:: len(features) // 2000 + 1][valid[:: len(features) // 2000 + 1]]
        self._mean, self._scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + 0.05)
        # Columns: the hidden units, then a linear unit. Rows: the features, the biases, the output weights.
        self._parameters = np.zeros((feature_count + 2, _HIDDEN_SIZE + 1), np.float32)
        self._parameters[:-2, :-1] = random.normal(0, feature_count**-0.5, (feature_count, _HIDDEN_SIZE))
        self._parameters[-1, -1] = 1.0

        inputs, offsets = (features - self._mean) * self._scale, np.where(valid, features[:, :, 0], -np.inf)
        targets = (targets / targets.sum(axis=1).mean()).astype(np.float32)
        order = np.concatenate([random.permutation(len(features)) for _ in range(_EPOCHS)])
        step_count = min(len(order) // _BATCH_SIZE, _MAX_STEPS)
        gradient, momentum, variance = np.zeros((3, *self._parameters.shape), np.float32)
        for step in range(step_count):
            batch = order[step * _BATCH_SIZE : (step + 1) * _BATCH_SIZE]
            flat, expected = inputs[batch].reshape(-1, feature_count), targets[batch]
            hidden = self._compute_hidden(flat)
            scores = (hidden @ self._parameters[-1]).reshape(expected.shape) + offsets[batch]
            errors = (softmax(scores, axis=1) * expected.sum(axis=1, keepdims=True) - expected).ravel()
            hidden_errors = errors[:, None] * (hidden != 0)
            gradient[:-2], gradient[-2] = flat.T @ hidden_errors, errors @ (hidden != 0)
            gradient[:-1] *= self._parameters[-1]
            gradient[-1, :-1] = (errors @ hidden)[:-1]
            momentum += 0.1 * (gradient - momentum)
            variance += 0.01 * (gradient**2 - variance)
            rate = _LEARNING_RATE * (1 - step / step_count)
            update = momentum / (np.sqrt(variance) + 1e-3)
            self._parameters -= rate * (update + _WEIGHT_DECAY * self._parameters)
            self._parameters[-1, -1] = 1.0

    def predict(self, features: Floats, valid: Booleans) -> Floats:
        """Return a [group, candidate] array of probabilities."""
        chosen = features[valid]
        scores = np.full(valid.shape, -np.inf)
        hidden = self._compute_hidden((chosen - self._mean) * self._scale)
        scores[valid] = hidden @ self._parameters[-1] + chosen[:, 0]
        return softmax(scores, axis=1)

    def _compute_hidden(self, inputs: Floats) -> Floats:
        hidden = inputs @ self._parameters[:-2] + self._parameters[-2]
        floors = np.r_[np.zeros(_HIDDEN_SIZE), -np.inf].astype(np.float32)
        return np.maximum(hidden, floors, out=hidden)
