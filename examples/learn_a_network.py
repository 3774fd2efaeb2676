"""Learn what depends on what among penguins, blanks and all, and reason from a few measurements."""

from importlib.resources import files

import pandas as pd

import likelier as lk

birds = pd.read_csv(files("likelier.cli") / "data/penguins.csv").drop(columns="year")
measurements = [name for name in birds if name.endswith(("_mm", "_g"))]

# A bird's size cannot cause its species or its sex.
learner = lk.BayesianNetworkLearner(tiers=[["species", "sex"], measurements], bins=4).fit(birds)
print(learner.edge_confidence(birds, n_resamples=30).round(2).head(10))

print("\nA bird of 3,600 g with a bill of 50 mm is:")
print(learner.query("species", evidence={"body_mass_g": 3600, "bill_length_mm": 50}).round(2))
learner.network_.write("penguins.xdsl")
