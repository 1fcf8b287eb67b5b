"""One small hidden layer, trained to give a regression the features that it lacks."""

import numpy as np

UNITS = 16
_DECAY = 0.1
_STEPS = 120


def random_layer(inputs: np.ndarray) -> np.ndarray:
    """Units by inputs. The inputs are features by rows, and the last of them is constant."""
    rng = np.random.default_rng(0)
    layer = rng.normal(size=(UNITS, len(inputs))) / max(inputs.var(1).sum(), 1e-9) ** 0.5
    layer[:, -1] -= (layer @ inputs).mean(1)
    layer[:, -1] += rng.normal(0, 0.7, UNITS)
    return layer


def train_layer(
    layer: np.ndarray, inputs: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The hidden layer of a network that fits the target by weighted least squares."""
    from scipy.optimize import minimize

    centred = target - np.average(target, weights=weights)
    target = 4 * centred / max(np.average(centred**2, weights=weights) ** 0.5, 1e-300)
    # Single precision makes tanh several times as fast.
    inputs, target, weights = (x.astype(np.float32) for x in (inputs, target, weights))
    ends = layer.size, layer.size + UNITS

    def loss(packed: np.ndarray) -> tuple[float, np.ndarray]:
        single = packed.astype(np.float32)
        hidden, outer, direct = single[: ends[0]], single[ends[0] : ends[1]], single[ends[1] :]
        units = np.tanh(hidden.reshape(layer.shape) @ inputs)
        errors = outer @ units + direct @ inputs - target
        pulls = weights * errors
        inner = outer[:, None] * ((1 - units * units) @ (inputs * pulls).T)
        slope = np.concatenate([inner.ravel(), units @ pulls, inputs @ pulls])
        return (float(pulls @ errors) + _DECAY * packed @ packed) / 2, slope + _DECAY * packed

    start = np.concatenate([layer.ravel(), np.zeros(UNITS + len(inputs))])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return found.x[: layer.size].reshape(layer.shape)
