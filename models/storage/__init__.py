"""How a version is stored on disk."""
