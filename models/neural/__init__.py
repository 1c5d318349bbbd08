"""The query encoder and the next-item network."""
