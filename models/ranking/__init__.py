"""The blend: it ranks the candidates of all retrievers together."""
