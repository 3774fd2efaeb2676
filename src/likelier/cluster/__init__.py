"""k-means: its seeding, its assignment step and Lloyd's iteration."""
