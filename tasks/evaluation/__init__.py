"""Replays the held-out days, and scores the models on them."""
