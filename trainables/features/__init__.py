"""Frozen heads: all that is particular to `finetune: head`.

Such a run trains a classifier on the features of a frozen encoder. `encoding` computes the
features, `cache` keeps them on disk, and `loader` makes batches of them. `heads` gives a run these
batches and a network that takes them.
"""
