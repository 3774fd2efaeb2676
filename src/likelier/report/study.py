"""What `likelier fit` has found, for its output and its report."""

from dataclasses import dataclass

import pandas as pd

from likelier.assess.results import Comparison


@dataclass(frozen=True)
class Study:
    """`X` and `y` are the rows that have a target. `group` and `order` name the folds' columns."""

    source: str
    X: pd.DataFrame
    y: pd.Series
    target: str
    result: Comparison
    set_aside: dict[str, str]
    giveaways: list[str]
    n_unlabelled: int
    group: str | None
    order: str | None
