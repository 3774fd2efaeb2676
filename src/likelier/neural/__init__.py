"""Networks of layers: perceptrons and the autoencoder, as presets of `likelier.recipe`."""
