"""Learning from distances.

A `Method` is a metric, a learner and a grid. Training it on a `Problem` fits `View`s of the bags (feature scales and
metric parameters), races the grid over inner folds, and gives a `Predictor`: heads that turn distances to templates
into scores. `evaluate`, `reproduce`, `fit` and the estimators all train through `training.train`.
"""
