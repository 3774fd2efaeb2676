"""The table that `summary()` returns."""

import html
from typing import Any

import pandas as pd

_MAX_ROWS = 200


class Summary(pd.DataFrame):
    """Estimates by term. `attrs` says how they were made, and is printed above the table."""

    @property
    def _constructor(self) -> Any:
        return pd.DataFrame

    def _heading(self) -> list[str]:
        return [
            f"{name.replace('_', ' ')}: {f'{value:.6g}' if isinstance(value, float) else value}"
            for name, value in self.attrs.items()
        ]

    def __repr__(self) -> str:
        """Every column: pandas would leave out the middle ones, which here are the interval."""
        table = self.to_string(float_format="{:.5g}".format, max_rows=_MAX_ROWS)
        return "\n".join([*self._heading(), table])

    def _repr_html_(self) -> str:
        return (
            f"<p>{'<br>'.join(map(html.escape, self._heading()))}</p>{super()._repr_html_() or ''}"
        )
