"""The auto-associative multilayer perceptron (Kramer, 1991)."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastdr.linalg.centred import column_summary, shifted
from fastdr.linalg.principal import principal_axes
from fastdr.neural.network import ACTIVATIONS, Layer, Network, Schedule, forward, train
from fastdr.runtime import memory
from fastdr.runtime.arrays import Matrix, as_matrix, check_finite, rounded
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_flag, check_int, check_real
from fastdr.runtime.estimator import Estimator, fits
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers

_LEAST_HELD = 20  # rows; fewer would say nothing about when to stop


class Autoencoder(Estimator, public=True):
    """Learn a nonlinear code from which a mirrored network can rebuild the rows.

    It centres its input and divides it by one overall scale, so columns keep their relative sizes.
    Training is in float32.

    Parameters
    ----------
    n_components : int, default=2
        The width of the code.
    hidden_layer_sizes : int or tuple of int, default=(128,)
        The encoder's hidden layers, which the decoder mirrors. With none, the best network is
        known to be PCA, and is computed directly.
    activation : {"relu", "tanh"}, default="relu"
        That of the hidden layers. The code and the output are linear.
    learning_rate_init : float, default=0.003
        Adam's first step size, which halves on each plateau.
    alpha : float, default=1e-4
        Weight decay, per unit of step size.
    batch_size : int, default=128
        The most rows in a step.
    max_iter : int, default=500
        The most epochs.
    early_stopping : bool, default=True
        Whether to judge progress on rows that are held out, if there would be at least 20.
    validation_fraction : float, default=0.1
        Their share.
    n_iter_no_change : int, default=10
        Stop after so many epochs that do not lower the scaled error by `tol`.
    tol : float, default=1e-3
        A share of the data's variance.
    random_state : int or RandomState, optional
        Seeds the weights and the batches.
    n_jobs : int, optional
        The number of threads. By default, all usable cores; the steps of training use one.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, from the best epoch. They apply to (X - mean_) / scale_.
    mean_ : ndarray of shape (n_features,)
        The mean row.
    scale_ : float
        The root of the columns' mean variance.
    loss_curve_, validation_curve_ : list of float
        Each epoch's mean squared error in that scale, in training and as judged for stopping.
    n_iter_ : int
        The number of epochs.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdr import Autoencoder
    >>> t = np.linspace(-1, 1, 2000)
    >>> curve = np.column_stack([t, t**2])
    >>> model = Autoencoder(1, random_state=0).fit(curve)
    >>> model.reconstruction_error(curve) < 1e-3
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        hidden_layer_sizes: Any = (128,),
        *,
        activation: str = "relu",
        learning_rate_init: float = 3e-3,
        alpha: float = 1e-4,
        batch_size: int = 128,
        max_iter: int = 500,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-3,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.learning_rate_init = learning_rate_init
        self.alpha = alpha
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        plan, hidden, share = self._check_settings()
        X, workers = self._read(X, first=True, least_rows=2), self._workers()
        (n, d), k = X.shape, check_int("n_components", self.n_components)
        if k > d:
            raise ValueError(f"n_components={k} is more than n_features={d}.")
        columns = column_summary(X, None, workers)
        self.mean_ = columns.mean
        self.scale_ = float(columns.squares.mean() / n) ** 0.5 * columns.unit or 1.0

        if hidden:
            layers = self._train(X, [d, *hidden, k], plan, int(n * share), workers)
        else:  # Baldi and Hornik, 1989
            found, _ = principal_axes(X, k, workers)
            layers = [(found.axes.T, np.zeros(k)), (found.axes, np.zeros(d))]
            self.loss_curve_ = self.validation_curve_ = [found.rest / (found.squares.sum() or 1)]
        self.coefs_, self.intercepts_ = (
            [layer[i].astype(np.float64) for layer in layers] for i in (0, 1)
        )
        self.n_iter_ = len(self.loss_curve_)
        self._n_features_out = k
        self._activation = self.activation
        return self

    def _check_settings(self) -> tuple[Schedule, list[int], float]:
        check_choice("activation", self.activation, ACTIVATIONS)
        if (share := check_real("validation_fraction", self.validation_fraction)) >= 1:
            raise ValueError(f"validation_fraction must be below 1, not {share}.")
        plan = Schedule(
            check_real("learning_rate_init", self.learning_rate_init, above=True),
            check_real("alpha", self.alpha),
            check_int("batch_size", self.batch_size),
            check_int("max_iter", self.max_iter),
            check_int("n_iter_no_change", self.n_iter_no_change),
            check_real("tol", self.tol),
        )
        hidden = [
            check_int("hidden_layer_sizes", size)
            for size in np.ravel(self.hidden_layer_sizes).tolist()
        ]
        return plan, hidden, share * check_flag("early_stopping", self.early_stopping)

    def _train(
        self, X: Matrix, sizes: list[int], plan: Schedule, held: int, workers: Workers
    ) -> list[Layer]:
        memory.require(
            72 * float(np.dot(sizes[1:], np.array(sizes[:-1], float))),
            "This network",
            "Use smaller layers.",
        )
        random = check_random_state(self.random_state)
        network, rows = Network(sizes, self.activation, random), random.permutation(X.shape[0])
        held *= held >= _LEAST_HELD

        def fetch(some: np.ndarray) -> np.ndarray:
            return shifted(X[some], self.mean_, self.scale_, np.float32)

        with serial_blas(), np.errstate(all="ignore"):
            self.loss_curve_, self.validation_curve_, stopped = train(
                network, fetch, rows[held:], rows[:held], plan, random, workers
            )
        if not stopped:
            warn(
                f"The error was still falling at max_iter={plan.epochs}. Raise it.",
                ConvergenceWarning,
            )
        return network.layers

    def _through(self, X: Matrix, encode: bool) -> np.ndarray:
        layers, half = list(zip(self.coefs_, self.intercepts_, strict=True)), len(self.coefs_) // 2
        layers = layers[:half] if encode else layers[half:]
        workers = self._workers()
        check_finite(X, "X", workers)
        out = np.empty((X.shape[0], len(layers[-1][1])), X.dtype)
        # Rounding the weights to float32 is repaid only by a few dozen rows.
        inner = X.dtype if encode and len(out) > 24 else np.float64
        layers = [(w.astype(inner, copy=False), b.astype(inner, copy=False)) for w, b in layers]

        def run(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):
                rows = X[start:stop]
                rows = shifted(rows, self.mean_, self.scale_, inner) if encode else rows
                rows = forward(layers, rows, self._activation)[-1]
                out[start:stop] = rounded(
                    rows if encode else rows * self.scale_ + self.mean_, X.dtype
                )

        with serial_blas():
            workers.split(
                run,
                len(out),
                sum(2e-11 * w.size + 1e-9 * len(b) for w, b in layers),
                "mapping",
                most=512,
            )
        return out

    def transform(self, X: Any) -> np.ndarray:
        """Return the rows' codes, of shape (n_queries, n_components)."""
        return self._through(self._read(X, first=False), encode=True)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Rebuild rows from their codes, as an array of shape (n_queries, n_features)."""
        self._check_fitted()
        if (codes := as_matrix(X, sparse=False)).shape[1] != self._n_features_out:
            raise ValueError(f"X must have {self._n_features_out} columns, not {codes.shape[1]}.")
        return self._through(codes, encode=False)

    def reconstruction_error(self, X: Any) -> float:
        """Return the mean squared difference between the entries of X and their rebuilt values."""
        X, step = self._read(X, first=False, finite=True), max(1, 2**22 // self.n_features_in_)
        blocks = (X[at : at + step] for at in range(0, X.shape[0], step))
        errors = (self._through(self._through(block, True), False) - block for block in blocks)
        return (
            sum(float(np.square(part, dtype=np.float64).sum()) for part in errors)
            / X.shape[0]
            / X.shape[1]
        )
