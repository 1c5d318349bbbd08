"""A simulated bookshop with an outside search log. Its figures are no evidence of quality."""

from okaeri.tasks.demo.shop import Bookshop, simulate

MARK = ".okaeri-demo"
"""A file that tells the demo's workspace from a real one."""

__all__ = ["MARK", "Bookshop", "simulate"]
