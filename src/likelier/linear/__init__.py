"""Linear models: presets of `likelier.recipe` that also say how sure they are."""
