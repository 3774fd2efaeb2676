"""Vector types and operations for compiled loops."""
