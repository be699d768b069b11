"""Files, for every layer: atomic writing and the cache, locks, and who owns an output."""
