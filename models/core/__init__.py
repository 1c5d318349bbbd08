"""Requests, batches and the array operations that all models share."""
