"""Figures, one module each. They are handed tables and arrays, and compute nothing of substance."""
