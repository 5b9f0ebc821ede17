import numpy as np

from wdmm_cli.learners.methods import make_methods
from wdmm_cli.learners.pool import Pool
from wdmm_cli.learners.problem import Problem
from wdmm_cli.learners.target import Target
from wdmm_cli.learners.training import train


def trained(name, bags, labels, n_train, grids=None, **options):
    """A method trained on the first bags, and its scores for the rest."""
    pool, rows = Pool(bags), np.arange(n_train)
    target = Target.of(labels[:n_train], regression=labels.dtype.kind == "f")
    predictor = train(make_methods([name], grids or {}, **options)[0], Problem(pool, rows, target, rows, 0))
    return predictor, predictor.scores_in(pool, np.arange(n_train, len(bags)))


def accuracy(name, bags, labels, n_train, grids=None, **options):
    predictor, scores = trained(name, bags, labels, n_train, grids, **options)
    return (predictor.predictions(scores) == labels[n_train:]).mean()
