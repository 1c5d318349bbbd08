"""The objectives. Each says how held-out days become requests, and what counts as a hit."""
