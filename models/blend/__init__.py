"""The blend: candidates from every source, ranked together."""
