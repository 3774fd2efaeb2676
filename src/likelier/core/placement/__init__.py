"""Rows that are in a file, on a cluster or on a device."""
