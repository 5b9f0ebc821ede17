"""`pairwise_distances` beside its peers: `python -m benchmarks.distances`."""
