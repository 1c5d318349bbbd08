"""The query encoder and the next-item network."""

import os

# PyTorch reads this on import. Its threads would spin for far longer while they wait for each
# other, which makes training three times slower whenever the service needs one of their cores.
os.environ.setdefault("GOMP_SPINCOUNT", "300")
