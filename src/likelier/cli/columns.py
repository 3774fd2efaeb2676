"""The columns that a command learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from likelier.assess.screening import set_aside
from likelier.cli.files import DataFile
from likelier.cli.terminal import note

_LISTED = 10


@dataclass(frozen=True)
class Choice:
    """What the user has said of the columns."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    use: Sequence[str] = ()

    def kinds(self, data: DataFile) -> dict[str, str]:
        return dict.fromkeys(map(data.find, self.categorical), "category")

    def screened(self, data: DataFile, frame: Any) -> tuple[Any, dict[str, str]]:
        """The frame without identifiers and constants, and why each of those was set aside."""
        reasons = set_aside(frame.drop(columns=list(map(data.find, self.use)), errors="ignore"))
        if data.most_cells is not None:
            remedy = ", in the sample that was compared on. Name it in --use to keep it"
            reasons = {name: reason + remedy for name, reason in reasons.items()}
        for name, reason in list(reasons.items())[:_LISTED]:
            note(f"Set {name!r} aside: {reason}.")
        if len(reasons) > _LISTED:
            note(f"Set {len(reasons) - _LISTED:,} more columns aside.")
        if len(reasons) == frame.shape[1]:
            remedy = " Name one in --use to keep it." * bool(reasons)
            raise ValueError(f"{data.path} has no column left to learn from.{remedy}")
        return frame.drop(columns=list(reasons)), reasons
