"""The retrievers, which propose candidates to the ranker."""
