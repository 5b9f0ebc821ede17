"""Distances between bags: one module per metric, with the transport solvers under `solvers/`.

A metric does its per-bag work once (`prepare`), then fills a block of pairs at a time (`block`). A value depends only
on its two bags and the metric's parameters; whatever comes from data is fixed beforehand by `fit`.
"""
