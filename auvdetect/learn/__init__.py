"""scikit-learn estimators from two papers. Nothing here knows of sonar."""

from auvdetect.learn.dbmk_elm import DBMKELMClassifier, DBMKELMRegressor
from auvdetect.learn.elm import ELMClassifier
from auvdetect.learn.explicit_mlp import ExplicitMLPClassifier
from auvdetect.learn.kernel_elm import KernelELMClassifier, KernelELMRegressor

__all__ = [
    "DBMKELMClassifier",
    "DBMKELMRegressor",
    "ELMClassifier",
    "ExplicitMLPClassifier",
    "KernelELMClassifier",
    "KernelELMRegressor",
]
