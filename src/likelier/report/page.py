"""From a template to one HTML file that needs nothing else."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
from markupsafe import Markup, escape
from matplotlib.figure import Figure

import likelier
from likelier.core.files import replacing
from likelier.report.profile import number

#: Colours that stay apart for colour-blind readers (Okabe and Ito).
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8a7f00", "#555555")
_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "likelier",
}


def write(template: str, path: Path, **values: Any) -> None:
    """Every value is escaped, so a user's text stays text."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": number, "count": "{:,}".format, "percent": _percent}
    pages.filters["name"] = _breakable
    text = pages.get_template(template).render(
        version=likelier.__version__, spans=spans, colours=COLOURS, **values
    )
    with replacing(path) as stream:
        stream.write(text.encode(errors="replace"))


def picture(draw: Callable[[Any], Any]) -> str:
    """What `draw` puts on some axes, as an image's address. The size is legible on a phone."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure, stream = Figure((4.2, 3.4), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"


def spans(
    centres: Any, lower: Any, upper: Any, mark: float | None = None
) -> Sequence[dict[str, Any]]:
    """Where intervals lie on a common axis, in percent of its length. It takes in the `mark`."""
    values = np.array([centres, lower, upper], float)
    ends = np.append(values[np.isfinite(values)], [] if mark is None else mark)
    low, length = ends.min(initial=np.inf), np.ptp(ends) if len(ends) else 0.0
    place = None if mark is None else round(3 + 94 * (mark - low) / (length or 1), 1)
    return [
        {"centre": centre, "left": left, "width": round(right - left, 1), "mark": place}
        for centre, left, right in np.round(3 + 94 * (values.T - low) / (length or 1), 1).tolist()
    ]


def _breakable(name: Any) -> Markup:
    """A column's name, whose line may break after an underscore."""
    return escape(name).replace("_", Markup("_<wbr>"))


def _percent(share: float) -> str:
    is_extreme = 0 < share < 0.0005 or 0.9995 < share < 1
    return f"{share:.1%}" if not is_extreme else "under 0.1%" if share < 0.5 else "over 99.9%"
