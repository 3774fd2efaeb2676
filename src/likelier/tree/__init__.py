"""Decision trees: exact greedy growth, pruning, smoothing, and ways to read the result."""
