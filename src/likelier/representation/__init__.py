"""Low-dimensional, independent and sparse representations of rows."""
