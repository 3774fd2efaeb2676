"""Classical statistical learning that is right, fast, and says how sure it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from likelier import kernels as kernels
    from likelier import recipe as recipe
    from likelier.assess.comparison import compare as compare
    from likelier.assess.conformal import Conformal as Conformal
    from likelier.assess.decomposition import bias_variance as bias_variance
    from likelier.assess.decomposition import estimator_error as estimator_error
    from likelier.assess.results import Comparison as Comparison
    from likelier.cluster.kmeans import KMeans as KMeans
    from likelier.core.encoder import TableEncoder as TableEncoder
    from likelier.core.exceptions import CollinearityWarning as CollinearityWarning
    from likelier.core.exceptions import SeparationWarning as SeparationWarning
    from likelier.core.threads import config as config
    from likelier.core.uncertainty import predict_dist as predict_dist
    from likelier.core.uncertainty import predict_interval as predict_interval
    from likelier.core.uncertainty import summary as summary
    from likelier.density.categorical import Categorical as Categorical
    from likelier.density.classifier import BayesClassifier as BayesClassifier
    from likelier.density.gaussian_mixture import GaussianMixture as GaussianMixture
    from likelier.density.independent import Independent as Independent
    from likelier.density.information import cross_entropy as cross_entropy
    from likelier.density.information import entropy as entropy
    from likelier.density.information import kl_divergence as kl_divergence
    from likelier.density.mixture import Mixture as Mixture
    from likelier.density.multivariate import MultivariateNormal as MultivariateNormal
    from likelier.density.univariate import Bernoulli as Bernoulli
    from likelier.density.univariate import Beta as Beta
    from likelier.density.univariate import Exponential as Exponential
    from likelier.density.univariate import Gamma as Gamma
    from likelier.density.univariate import Normal as Normal
    from likelier.density.univariate import Poisson as Poisson
    from likelier.density.variational import BayesianGaussianMixture as BayesianGaussianMixture
    from likelier.families.priors import NormalInverseWishart as NormalInverseWishart
    from likelier.graphical.factor import Factor as Factor
    from likelier.graphical.graph import ImpossibleEvidence as ImpossibleEvidence
    from likelier.graphical.learning.bayesian import (
        BayesianNetworkLearner as BayesianNetworkLearner,
    )
    from likelier.graphical.learning.classifier import (
        TreeAugmentedClassifier as TreeAugmentedClassifier,
    )
    from likelier.graphical.learning.fields import (
        MarkovRandomFieldLearner as MarkovRandomFieldLearner,
    )
    from likelier.graphical.models import BayesianNetwork as BayesianNetwork
    from likelier.graphical.models import MarkovRandomField as MarkovRandomField
    from likelier.graphical.models import read_network as read_network
    from likelier.io.model_file import load as load
    from likelier.io.model_file import save as save
    from likelier.kernel_methods.nystroem import Nystroem as Nystroem
    from likelier.kernel_methods.pca import KernelPCA as KernelPCA
    from likelier.kernel_methods.ridge import KernelRidge as KernelRidge
    from likelier.linear.bayesian_logistic import (
        BayesianLogisticRegression as BayesianLogisticRegression,
    )
    from likelier.linear.bayesian_ridge import BayesianRidge as BayesianRidge
    from likelier.linear.lasso import ElasticNet as ElasticNet
    from likelier.linear.lasso import Lasso as Lasso
    from likelier.linear.logistic import LogisticRegression as LogisticRegression
    from likelier.linear.ordinary import LinearRegression as LinearRegression
    from likelier.linear.path import coefficient_path as coefficient_path
    from likelier.linear.poisson import PoissonRegressor as PoissonRegressor
    from likelier.linear.ridge import Ridge as Ridge
    from likelier.linear.ridge import RidgeCV as RidgeCV
    from likelier.linear.stochastic import SGDClassifier as SGDClassifier
    from likelier.linear.stochastic import SGDRegressor as SGDRegressor
    from likelier.linear.support_vector import LinearSVC as LinearSVC
    from likelier.neighbors.density import KernelDensity as KernelDensity
    from likelier.neighbors.density import KNeighborsDensity as KNeighborsDensity
    from likelier.neighbors.supervised import KNeighborsClassifier as KNeighborsClassifier
    from likelier.neighbors.supervised import KNeighborsRegressor as KNeighborsRegressor
    from likelier.neighbors.unsupervised import NearestNeighbors as NearestNeighbors
    from likelier.neural.autoencoder import Autoencoder as Autoencoder
    from likelier.neural.perceptron import MLPClassifier as MLPClassifier
    from likelier.neural.perceptron import MLPRegressor as MLPRegressor
    from likelier.report.plots import plot_bias_variance as plot_bias_variance
    from likelier.report.plots import plot_boundary as plot_boundary
    from likelier.report.plots import plot_calibration as plot_calibration
    from likelier.report.plots import plot_coefficients as plot_coefficients
    from likelier.report.plots import plot_comparison as plot_comparison
    from likelier.report.plots import plot_learning_curve as plot_learning_curve
    from likelier.report.plots import plot_path as plot_path
    from likelier.report.plots import plot_posterior as plot_posterior
    from likelier.representation.dictionary import DictionaryLearning as DictionaryLearning
    from likelier.representation.dimension import distance_concentration as distance_concentration
    from likelier.representation.dimension import intrinsic_dimension as intrinsic_dimension
    from likelier.representation.ica import FastICA as FastICA
    from likelier.representation.isomap import Isomap as Isomap
    from likelier.representation.locally_linear import (
        LocallyLinearEmbedding as LocallyLinearEmbedding,
    )
    from likelier.representation.pca import PCA as PCA
    from likelier.svm.classifier import SVC as SVC
    from likelier.svm.regressor import SVR as SVR
    from likelier.tree.classifier import DecisionTreeClassifier as DecisionTreeClassifier
    from likelier.tree.regressor import DecisionTreeRegressor as DecisionTreeRegressor

__version__ = "0.2.0"

# Each public name is imported on first use, so that `import likelier` costs nothing.
_MODULES = {
    "Autoencoder": "neural.autoencoder",
    "BayesClassifier": "density.classifier",
    "BayesianGaussianMixture": "density.variational",
    "BayesianLogisticRegression": "linear.bayesian_logistic",
    "BayesianNetwork": "graphical.models",
    "BayesianNetworkLearner": "graphical.learning.bayesian",
    "BayesianRidge": "linear.bayesian_ridge",
    "Bernoulli": "density.univariate",
    "Beta": "density.univariate",
    "Categorical": "density.categorical",
    "CollinearityWarning": "core.exceptions",
    "Comparison": "assess.results",
    "Conformal": "assess.conformal",
    "DecisionTreeClassifier": "tree.classifier",
    "DecisionTreeRegressor": "tree.regressor",
    "DictionaryLearning": "representation.dictionary",
    "ElasticNet": "linear.lasso",
    "Exponential": "density.univariate",
    "Factor": "graphical.factor",
    "FastICA": "representation.ica",
    "Gamma": "density.univariate",
    "GaussianMixture": "density.gaussian_mixture",
    "ImpossibleEvidence": "graphical.graph",
    "Independent": "density.independent",
    "Isomap": "representation.isomap",
    "KMeans": "cluster.kmeans",
    "KNeighborsClassifier": "neighbors.supervised",
    "KNeighborsDensity": "neighbors.density",
    "KNeighborsRegressor": "neighbors.supervised",
    "KernelDensity": "neighbors.density",
    "KernelPCA": "kernel_methods.pca",
    "KernelRidge": "kernel_methods.ridge",
    "Lasso": "linear.lasso",
    "LinearRegression": "linear.ordinary",
    "LinearSVC": "linear.support_vector",
    "LocallyLinearEmbedding": "representation.locally_linear",
    "LogisticRegression": "linear.logistic",
    "MLPClassifier": "neural.perceptron",
    "MLPRegressor": "neural.perceptron",
    "MarkovRandomField": "graphical.models",
    "MarkovRandomFieldLearner": "graphical.learning.fields",
    "Mixture": "density.mixture",
    "MultivariateNormal": "density.multivariate",
    "NearestNeighbors": "neighbors.unsupervised",
    "Normal": "density.univariate",
    "NormalInverseWishart": "families.priors",
    "Nystroem": "kernel_methods.nystroem",
    "PCA": "representation.pca",
    "Poisson": "density.univariate",
    "PoissonRegressor": "linear.poisson",
    "Ridge": "linear.ridge",
    "RidgeCV": "linear.ridge",
    "SGDClassifier": "linear.stochastic",
    "SGDRegressor": "linear.stochastic",
    "SVC": "svm.classifier",
    "SVR": "svm.regressor",
    "SeparationWarning": "core.exceptions",
    "TableEncoder": "core.encoder",
    "TreeAugmentedClassifier": "graphical.learning.classifier",
    "bias_variance": "assess.decomposition",
    "coefficient_path": "linear.path",
    "compare": "assess.comparison",
    "config": "core.threads",
    "cross_entropy": "density.information",
    "distance_concentration": "representation.dimension",
    "entropy": "density.information",
    "estimator_error": "assess.decomposition",
    "intrinsic_dimension": "representation.dimension",
    "kl_divergence": "density.information",
    "load": "io.model_file",
    "plot_bias_variance": "report.plots",
    "plot_boundary": "report.plots",
    "plot_calibration": "report.plots",
    "plot_coefficients": "report.plots",
    "plot_comparison": "report.plots",
    "plot_learning_curve": "report.plots",
    "plot_path": "report.plots",
    "plot_posterior": "report.plots",
    "predict_dist": "core.uncertainty",
    "predict_interval": "core.uncertainty",
    "read_network": "graphical.models",
    "save": "io.model_file",
    "summary": "core.uncertainty",
}
_SUBPACKAGES = ("kernels", "recipe")

__all__ = [*_MODULES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
