"""The autoencoder."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import fitting
from likelier.core.inputs import as_data, check_finite, dense_only
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.recipe.combination import Recipe
from likelier.recipe.learner import Learner
from likelier.recipe.losses import Squared
from likelier.recipe.models import Bottleneck, Weights
from likelier.recipe.optimizers import Adam
from likelier.recipe.part import check_parameters
from likelier.recipe.penalties import L2
from likelier.recipe.tasks import row_weights


class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Learner):
    """Layers that squeeze each row into a short code, and rebuild the row from it.

    Like principal components, it minimises the squared error in the columns' own units.

    Parameters
    ----------
    n_components : int, default=2
        The length of the code.
    hidden_layer_sizes : int or sequence of int, default=(128,)
        The layers on the way to the code. Those on the way back mirror them.
    activation, code_activation : "relu", "tanh", "logistic" or "identity"
        By default "relu" for the hidden layers, and "identity" for the code.
    noise : float, default=0.0
        The size of the noise that is added to each input in training, as a share of its column's
        spread. The network learns to remove it.
    sparsity : float, default=0.0
        An L1 penalty on each row's code. With `code_activation="relu"` it gives exact zeros.
    alpha : float, default=1e-3
        The L2 penalty on the weights. Both penalties are against half a row's squared error, in
        units of the columns' mean variance.
    learning_rate_init, learning_rate, batch_size, max_iter, tol, n_iter_no_change
        The `rate`, `schedule`, `batch_size`, `max_iter`, `tol` and `patience` of
        `likelier.recipe.Adam`.
    early_stopping : bool, default=False
        Whether to watch the error on held-out rows, and keep the weights at which it was least.
    validation_fraction : float, default=0.1
    warm_start, random_state, verbose, n_jobs

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, inputs by outputs, and intercepts. The first half gives the code.
    loss_curve_ : list of float
    n_iter_ : int

    Examples
    --------
    One number places a point on a parabola, and a point off it is rebuilt badly:

    >>> x = np.linspace(-1, 1, 300)
    >>> model = Autoencoder(1, random_state=0).fit(np.c_[x, x**2])
    >>> model.reconstruction_error([[0.5, 0.25], [0.0, 1.0]]) > 0.01
    array([False,  True])
    """

    _rate_name = "learning_rate_init"

    def __init__(
        self,
        n_components: int = 2,
        hidden_layer_sizes: Any = (128,),
        *,
        activation: str = "relu",
        code_activation: str = "identity",
        noise: float = 0.0,
        sparsity: float = 0.0,
        alpha: float = 1e-3,
        learning_rate_init: Any = "auto",
        learning_rate: str = "adaptive",
        batch_size: int = 64,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        n_iter_no_change: int = 5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.code_activation = code_activation
        self.noise = noise
        self.sparsity = sparsity
        self.alpha = alpha
        self.learning_rate_init = learning_rate_init
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Run epochs until the cost stalls."""
        return self._learn(dense_only(self, X), None, sample_weight)

    def partial_fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._learn_more(dense_only(self, X), None, sample_weight)

    def transform(self, X: Table) -> Matrix:
        """The code of each row."""
        X = self._new_features(dense_only(self, X))
        return self._through(slice(len(self.coefs_) // 2), X)

    def inverse_transform(self, X: Table) -> Matrix:
        """The row that each code stands for. A category comes back as its indicators."""
        check_is_fitted(self)
        codes = as_data(dense_only(self, X))
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, and a code has {self._n_features_out}."
            )
        check_finite(codes, "Autoencoder")
        return self._through(slice(len(self.coefs_) // 2, None), codes)

    def reconstruction_error(self, X: Table) -> Vector:
        """Each row's mean squared difference from its rebuilt self. An outlier's is large."""
        X = self._new_features(dense_only(self, X))
        errors = self._through(slice(None), X)
        errors -= X
        return np.einsum("ij,ij->i", errors, errors) / X.shape[1]

    def score_samples(self, X: Table) -> Vector:
        """Minus `reconstruction_error`: as in scikit-learn's detectors, an outlier's is low."""
        return -self.reconstruction_error(X)

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=read_weights(sample_weight, len(scores))))

    @property
    def _n_features_out(self) -> int:
        return len(self.coefs_[len(self.coefs_) // 2])

    def _through(self, layers: slice, X: Data) -> Matrix:
        weights = Weights(self.coefs_[layers], self.intercepts_[layers])
        with using(self.n_jobs):
            return weights.apply(X, self.activations_[layers])

    def _recipe(self) -> Recipe:
        check_parameters(self)
        layers = Bottleneck(
            self.hidden_layer_sizes,
            self.activation,
            self.n_components,
            self.code_activation,
            self.noise,
            self.sparsity,
        )
        optimizer = Adam(
            self.learning_rate_init,
            batch_size=self.batch_size,
            schedule=self.learning_rate,
            max_iter=self.max_iter,
            tol=self.tol,
            patience=self.n_iter_no_change,
        )
        return Recipe(layers, Squared(), L2(self.alpha), optimizer)

    def _targets(self, X: Data, y: Any, sample_weight: Any, classes: Any) -> tuple[Matrix, Vector]:
        self.n_outputs_ = X.shape[1]
        return X, row_weights(sample_weight, len(X))
