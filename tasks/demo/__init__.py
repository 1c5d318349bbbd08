"""A simulated bookshop."""
