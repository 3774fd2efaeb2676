"""A Parquet file, or a folder of them, as one table: in batches, or as rows in parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from likelier.core.placement.partitioned import Partitioned

SUFFIXES = (".parquet", ".pq")
#: The columns that a file's folders stand for, as `year=2027` does.
Keys = dict[str, pa.Scalar]


class ParquetFiles:
    """`counts` has the rows of each row group. A column gets a type that suits all the files."""

    def __init__(self, path: Path) -> None:
        self._files, self._schemas = _with_keys(path), []
        self.counts: list[int] = []
        self._groups: list[tuple[Path, int, Keys]] = []
        for file, keys in self._files.items():
            with _opened(file) as source:
                groups = range(source.num_row_groups)
                self.counts += [source.metadata.row_group(k).num_rows for k in groups]
                self._groups += [(file.resolve(), k, keys) for k in groups]
                # pandas stores the row labels that filtering leaves behind. They are not data.
                own = [f for f in source.schema_arrow if not f.name.startswith("__index_level_")]
            names = {field.name for field in own}
            own += [pa.field(name, key.type) for name, key in keys.items() if name not in names]
            self._schemas.append(pa.schema(own))
            if set(self._schemas[-1].names) != set(self._schemas[0].names):
                raise ValueError(f"{file.name} has other columns than the files before it")
        self.names: list[str] = self._schemas[0].names

    def batches(self, n_rows: int) -> Iterator[pa.Table]:
        schema = self._schema()
        for file, keys in self._files.items():
            with _opened(file) as source:
                for batch in source.iter_batches(n_rows, columns=schema.names):
                    yield _completed(pa.Table.from_batches([batch]), keys, schema)

    def parts(self, names: list[str], is_on_dask: bool) -> Partitioned:
        """Some columns, as pandas frames. Dask's workers must see the files at the same path."""
        schema = pa.schema(map(self._schema().field, names))
        loaders = [partial(_load, *group, schema) for group in self._groups]
        first = next(load for load, count in zip(loaders, self.counts, strict=True) if count)
        if is_on_dask:
            from likelier.core.placement.on_dask import task

            loaders = list(map(task, loaders))
        return Partitioned(self.counts, first()[:1].copy(), loaders)

    def _schema(self) -> pa.Schema:
        try:
            return pa.unify_schemas(self._schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"its files disagree on a column's type ({error})") from None


def as_pandas(table: pa.Table) -> Any:
    return table.to_pandas(ignore_metadata=True, date_as_object=False, integer_object_nulls=True)


def _with_keys(path: Path) -> dict[Path, Keys]:
    if not path.is_dir():
        return {path: {}}
    files = sorted(p for p in path.rglob("*") if p.suffix.lower() in SUFFIXES and p.is_file())
    if not files:
        raise ValueError("it is a folder without Parquet files")
    if not any("=" in name for file in files for name in file.relative_to(path).parts[:-1]):
        return {file: {} for file in files}
    from pyarrow import dataset

    whole = dataset.dataset(
        list(map(str, files)), partitioning="hive", partition_base_dir=str(path)
    )
    found = (dataset.get_partition_keys(f.partition_expression) for f in whole.get_fragments())
    fields = whole.partitioning.schema
    return {
        file: {field.name: pa.scalar(keys.get(field.name), field.type) for field in fields}
        for file, keys in zip(files, found, strict=True)
    }


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    with file.open("rb") as stream:
        try:
            yield parquet.ParquetFile(stream)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{file.name} is damaged or is not Parquet ({error})") from None


def _completed(table: pa.Table, keys: Keys, schema: pa.Schema) -> pa.Table:
    table.validate(full=True)
    for name in keys.keys() - set(table.column_names):
        table = table.append_column(name, pa.repeat(keys[name], table.num_rows))
    return table.select(schema.names).cast(schema)


def _load(file: Path, group: int, keys: Keys, schema: pa.Schema) -> Any:
    with _opened(file) as source:
        return as_pandas(_completed(source.read_row_group(group, schema.names), keys, schema))
