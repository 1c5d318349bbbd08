"""What every task needs to run: the cache, locks, threads and servers."""
