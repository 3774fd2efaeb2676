"""`likelier demo`: the main job from end to end."""

import tempfile
from contextlib import chdir
from importlib.resources import files
from pathlib import Path

from likelier.cli import fit, predict
from likelier.cli.columns import Choice
from likelier.cli.files import DataFile
from likelier.cli.terminal import say, say_table

_HELD_OUT_EVERY = 43


def run() -> None:
    header, *rows = (files(__package__) / "data/penguins.csv").read_text("utf-8").splitlines(True)
    new = rows[::_HELD_OUT_EVERY]
    del rows[::_HELD_OUT_EVERY]
    say("Palmer penguins, measured by Kristen Gorman and Palmer Station LTER (CC0).")
    say(f"The species of {len(new)} birds is kept from the model, which then predicts it.")
    say("The first run on a machine also compiles the models, which takes about half a minute.")

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        known_file, new_file, model_file = Path("penguins.csv"), Path("new.csv"), Path("model.lk")
        known_file.write_text("".join([header, *rows]), "utf-8")
        new_file.write_text("".join([header, *new]), "utf-8")
        say()
        say(f"$ likelier fit {known_file} --target species")
        fit.run(DataFile(known_file), "species", model_file, Choice())
        say()
        say(f"$ likelier predict {model_file} {new_file} --keep species")
        (table,) = predict.predictions(model_file, DataFile(new_file), 0.9, ["species"])
        say_table(table.to_pandas().round(3))
