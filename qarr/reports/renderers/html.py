"""Render a report as one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from qarr.reports.prediction_browser import build_browser_data
from qarr.reports.sections import Section
from qarr.reports.tables import Part
from qarr.text.sanitization import sanitize_line
from qarr.version import __version__

if TYPE_CHECKING:
    from qarr.reports.plots import Plot

_ASSETS = Path(__file__).parent / "assets"


def render_html(parts: "Sequence[tuple[Part, Sequence[Plot], Section | None]]", notices: list[str]) -> str:
    """Return the page. Each of `parts` comes with its plots and, if it is that of one test set, with its section."""
    template, style, script = ((_ASSETS / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js"))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, finalize=_sanitize_value)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    views = [
        {
            "part": part,
            "plots": [(plot.title, b64encode(plot.render_image("svg")).decode()) for plot in part_plots],
            "types": list(section.type_counts) if section else [],
            "predictions": build_browser_data(section, section.scorer) if section and section.scorer else None,
            "rows": section.rows if section else [],
        }
        for part, part_plots, section in parts
    ]
    return environment.from_string(template).render(
        views=views,
        notices=notices,
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
    )


def _sanitize_value(value: Any) -> Any:
    return sanitize_line(value, keep_marks=True) if type(value) is str else value
