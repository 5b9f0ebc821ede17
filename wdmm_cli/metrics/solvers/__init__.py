"""Compiled solvers on plain arrays. Each is serial, releases the GIL, and says whether it converged."""
