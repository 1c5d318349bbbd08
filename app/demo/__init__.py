"""A simulated bookshop with an outside search log. Its figures are no evidence of quality."""

from okaeri.app.demo.shop import Bookshop, simulate

__all__ = ["Bookshop", "simulate"]
