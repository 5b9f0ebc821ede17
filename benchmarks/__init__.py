"""Timings of wdmm beside its peers. README.md gives the method."""
