"""A mirrored multilayer perceptron, and its training by Adam."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastdr.runtime import compiled
from fastdr.runtime.threads import Workers

Layer = tuple[np.ndarray, np.ndarray]  # weights (in, out) and biases
ACTIVATIONS = ("relu", "tanh")


def forward(layers: list[Layer], rows: np.ndarray, activation: str) -> list[np.ndarray]:
    """Return the input and each layer's output. The last layer is linear."""
    outputs = [rows]
    for at, (weights, biases) in enumerate(layers, 1):
        rows = rows @ weights
        rows += biases
        if at < len(layers):
            rows = (
                np.tanh(rows, out=rows) if activation == "tanh" else np.maximum(rows, 0, out=rows)
            )
        outputs.append(rows)
    return outputs


class Network:
    """An encoder through `sizes` and its mirror image, as views of one flat array."""

    def __init__(
        self, sizes: list[int], activation: str, random: Any, dtype: Any = np.float32
    ) -> None:
        shapes, self.activation = list(pairwise(sizes + sizes[-2::-1])), activation
        self.flat, self.gradient = np.zeros((2, sum((a + 1) * b for a, b in shapes)), dtype)
        self.layers, self.slopes = (
            self._views(flat, shapes) for flat in (self.flat, self.gradient)
        )
        self.encoder, self.decoder = self.layers[: len(sizes) - 1], self.layers[len(sizes) - 1 :]
        for weights, _ in self.layers:  # Glorot and Bengio's scale
            weights[:] = random.uniform(-1, 1, weights.shape) * math.sqrt(6 / sum(weights.shape))

    @staticmethod
    def _views(flat: np.ndarray, shapes: list[tuple[int, int]]) -> list[Layer]:
        blocks = np.split(flat, np.cumsum([(a + 1) * b for a, b in shapes])[:-1])
        return [
            (block[:-b].reshape(a, b), block[-b:])
            for block, (a, b) in zip(blocks, shapes, strict=True)
        ]

    def _run(self, rows: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        outputs = forward(self.encoder, rows, self.activation)
        outputs += forward(self.decoder, outputs.pop(), self.activation)
        errors = outputs.pop()
        errors -= rows
        return outputs, errors

    def squared_error(self, rows: np.ndarray) -> float:
        """Return the sum of the squared errors in rebuilding some rows."""
        errors = self._run(rows)[1]
        return float(np.vdot(errors, errors))

    def backpropagate(self, rows: np.ndarray) -> float:
        """Return `squared_error`, and set `gradient` to that of half of it."""
        inputs, errors = self._run(rows)
        total, ones = float(np.vdot(errors, errors)), np.ones(len(rows), rows.dtype)
        for at in range(len(self.layers) - 1, -1, -1):
            np.matmul(inputs[at].T, errors, out=self.slopes[at][0])
            np.matmul(ones, errors, out=self.slopes[at][1])
            if at:
                errors = errors @ self.layers[at][0].T
            if at not in (0, len(self.encoder)):
                errors *= 1 - np.square(inputs[at]) if self.activation == "tanh" else inputs[at] > 0
        return total


class Schedule(NamedTuple):
    """How to train."""

    rate: float
    decay: float
    batch: int
    epochs: int
    patience: int
    tol: float


def train(
    network: Network,
    fetch: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    held: np.ndarray,
    plan: Schedule,
    random: Any,
    workers: Workers,
) -> tuple[list[float], list[float], bool]:
    """Train on `rows`, and keep the weights that did best on `held`, or if none on `rows`.

    Returns each epoch's mean squared error on both, and whether it stopped by itself.
    """
    moments, steps, d = np.zeros((2, len(network.flat)), np.float32), 0, len(network.layers[0][0])

    def error_on(some: np.ndarray) -> float:
        batches = np.split(some, range(1024, len(some), 1024))
        return sum(network.squared_error(fetch(batch)) for batch in batches) / len(some) / d

    losses, checks, rate, stale = [], [], plan.rate, 0
    start = best = error_on(held if len(held) else rows)
    kept = network.flat.copy()
    for epoch in workers.steps(range(plan.epochs), "training"):
        total = 0.0
        for batch in np.array_split(random.permutation(rows), -(-len(rows) // plan.batch)):
            total, steps = total + network.backpropagate(fetch(batch)), steps + 1
            unbiased = rate * math.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
            compiled.adam.step(network.flat, network.gradient, moments, unbiased, rate * plan.decay)
        losses.append(total / len(rows) / d)
        checks.append(error_on(held) if len(held) else losses[-1])
        if not checks[-1] < 100 * start + 1:
            raise ValueError(
                f"Training diverged in epoch {epoch + 1}. Lower learning_rate_init={plan.rate}."
            )
        stale = 0 if checks[-1] < best - plan.tol else stale + 1
        if checks[-1] < best:
            best, kept[:] = checks[-1], network.flat
        if stale >= plan.patience:
            break
        if stale and stale % max(plan.patience // 3, 1) == 0:  # on a plateau, take smaller steps
            rate /= 2
    network.flat[:] = kept
    return losses, checks, stale >= plan.patience
