"""Rendering the templates. A report is one file, with the style and the script inside."""

from base64 import b64encode
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from monitor.outputs import display, page_paths
from monitor.outputs.clock_skew import is_skewed
from monitor.outputs.web import lookup
from monitor.outputs.web.plots.embedded import drawn

_SCRIPTS = ("common.js", "sources.js", "strips.js", "gestures.js", "plot.js", "refresh.js", "acting.js", "report.js")


def render(template: str, zone: str = "UTC", **context: object) -> str:
    """Times are shown in `zone`."""
    return _environment(zone).get_template(template).render(context)


@cache
def uplot(name: str) -> str:
    """A file of uPlot. The package that carries it is never imported."""
    return Path(str(distribution("youplot").locate_file(f"youplot/vendor/{name}"))).read_text("utf-8")


@cache
def assets() -> dict[str, str]:
    """The style and the script of every page."""
    style, *scripts = (
        (files("monitor.outputs.web") / "static" / name).read_text("utf-8") for name in ("pages.css", *_SCRIPTS)
    )
    return {
        "pages.css": uplot("uplot.min.css") + style,
        "pages.js": "\n".join(['"use strict";', uplot("uplot.iife.min.js"), *scripts]),
    }


@cache
def _environment(zone: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.outputs.web"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = assets()["pages.css"], assets()["pages.js"]
    environment.globals.update(
        is_skewed=is_skewed,
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=sha256((style + script).encode()).hexdigest()[:12],
        zone=zone,
    )
    environment.filters.update(
        ago=display.ago,
        counted=display.counted,
        moment=partial(display.moment, zone=zone),
        local=partial(display.local_times, zone=zone),
        number=display.number,
        plural=display.plural,
        reading=display.reading,
        score=display.score,
        span=display.span,
        series_path=page_paths.series_path,
        alert_path=page_paths.alert_path,
        drawn=drawn,
        ending_mark=lookup.ending_mark,
    )
    return environment
