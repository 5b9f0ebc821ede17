"""Evaluation: splits, trials and their results, and the papers' experiments as declarations over the same loop."""
