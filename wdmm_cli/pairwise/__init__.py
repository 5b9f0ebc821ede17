"""All-pairs distances: tiles, the cache, and `pairwise_distances`."""
