"""Networks from tables: their structures and their parameters."""
