"""Users' own files, read as they are.

A format's module only turns a file into a `Table`, with a row per point. Everything that decides what the columns
mean is written once, for all formats: `folder` stacks a file per bag, `features` picks the features, `sheet` and
`labels` find what is known of each bag, and `read` puts them together.
"""
