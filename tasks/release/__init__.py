"""Decides which version serves: the gate, publishing, pruning and erasure."""
