"""`likelier fit` on a folder of Parquet files: tuned on a sample, then fitted on every row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from likelier.assess.candidates import CANDIDATES
from likelier.assess.conformal import Conformal
from likelier.cli.files import DataFile
from likelier.core.placement.partitioned import per_row
from likelier.io.parquet_files import ParquetFiles

STREAMED = sorted({each.name for each in CANDIDATES if getattr(each.estimator, "_streams", False)})
_SAMPLE_CELLS = 2**22
_CONNECT_SECONDS = 10


def sampled(data: DataFile, models: Sequence[str] | None, scheduler: str | None) -> DataFile | None:
    """The file to compare the models on, if they are to be streamed."""
    has_skips = data.reading.skip_first or data.reading.skip_last or data.reading.case == "merge"
    if data.path.is_dir() and models and set(models) <= set(STREAMED) and not has_skips:
        return replace(data, most_cells=_SAMPLE_CELLS)
    if scheduler is not None:
        raise ValueError(
            f"--scheduler needs a folder of Parquet files, and a --model among "
            f"{', '.join(STREAMED)}. It takes neither skipped rows nor --case merge."
        )
    return None


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask. Install likelier[dask].") from None
    with Client(scheduler, timeout=_CONNECT_SECONDS):
        yield


def refit(
    tuned: Any, data: DataFile, sample: Any, target: str, read: Callable, is_on_dask: bool
) -> tuple[Any, int, int]:
    """The `tuned` model on all the rows; their number, and the number without a target.

    Columns are typed as in the `sample`. `read` turns some of the target's column into `y`.
    """
    names = list(sample.columns)
    levels = dict.fromkeys(sample.select_dtypes("category").columns, "category")
    whole = ParquetFiles(data.path).parts([*names, target], is_on_dask)
    known = whole[per_row(lambda part: part[target].notna().to_numpy(), whole)]
    X = per_row(lambda part: part[names].astype(levels), known)
    y = per_row(lambda part: read(part[target]).to_numpy(), known)
    if isinstance(tuned, Conformal):
        model = Conformal.around(clone(tuned.regressor_).fit(X, y), tuned.errors_)
    else:
        model = clone(tuned).fit(X, y)
    return model, len(known), len(whole) - len(known)
