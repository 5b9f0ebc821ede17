"""Datasets: generators, image features and file readers."""
