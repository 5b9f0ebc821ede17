"""The other side of the distance benchmark. Nothing here imports wdmm.

A route is a function `(job, **setting)` that does the per-bag work and returns the call to time. That call gives
the distances from `job.rows` to `job.cols`, or, for a route that is timed whole, between all of `job.bags`.
"""
