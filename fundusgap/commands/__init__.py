"""A function for each command. Each imports what it needs, so that only those that run a network wait for torch.

Bad input raises InputError. Progress and warnings go to stderr, or to the notebook, unless `quiet`.
"""
