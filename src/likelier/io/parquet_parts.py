"""A folder of Parquet files as rows in parts, one for each row group."""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from likelier.core.placement.partitioned import Partitioned
from likelier.io.table_file import folder_keys, with_keys


def parquet_parts(folder: Path, names: list[str], is_on_dask: bool) -> Partitioned:
    """Some columns, as pandas frames. On Dask, each worker must see the files at the same path."""
    counts, loaders, schema = [], [], None
    for file, keys in folder_keys(folder.resolve()).items():
        try:
            metadata = parquet.read_metadata(file)
            own = with_keys(metadata.schema.to_arrow_schema().empty_table(), keys).schema
            if missing := set(names) - set(own.names):
                raise ValueError(f"it has no column {min(missing)!r}")
        except (pa.ArrowException, ValueError) as error:
            raise ValueError(f"{file} cannot be read as a table: {error}.") from None
        schema = schema or pa.schema(map(own.field, names))
        for k in range(metadata.num_row_groups):
            counts.append(metadata.row_group(k).num_rows)
            loaders.append(partial(_load, file, k, keys, schema))
    probe = next(load for load, count in zip(loaders, counts, strict=True) if count)()[:1].copy()
    if is_on_dask:
        from likelier.core.placement.on_dask import task

        return Partitioned(counts, probe, list(map(task, loaders)))
    return Partitioned(counts, probe, loaders)


def as_pandas(table: pa.Table) -> Any:
    return table.to_pandas(ignore_metadata=True, date_as_object=False, integer_object_nulls=True)


def _load(file: Path, group: int, keys: dict[str, pa.Scalar], schema: pa.Schema) -> Any:
    try:
        with parquet.ParquetFile(file) as source:
            table = with_keys(source.read_row_group(group, schema.names), keys)
            return as_pandas(table.select(schema.names).cast(schema))
    except pa.ArrowException as error:
        raise ValueError(f"{file} cannot be read as a table: {error}.") from None
