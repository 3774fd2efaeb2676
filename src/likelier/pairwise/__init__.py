"""Functions of all pairs of rows, computed a cache-sized tile at a time and reduced at once.

One side of a tile is a *panel*: as many rows as there are vector lanes, transposed. The other is
a run of `Rows`, whose numbers are broadcast against the panel one by one, so that a zero costs
nothing. `source` prepares both sides, `tile` is the arithmetic, and `reducers` consume the tiles.
"""
