"""scikit-learn estimators from two papers. Nothing here knows of sonar."""

from auvdetect.learn.explicit_mlp import ExplicitMLPClassifier

__all__ = ["ExplicitMLPClassifier"]
