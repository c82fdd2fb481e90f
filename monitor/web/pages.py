"""Rendering the templates. Every page is one file, with its style and script inside."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from monitor.web import formats
from monitor.web.links import series_path


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.web"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((files("monitor.web") / "static" / name).read_text("utf-8") for name in ("pages.css", "pages.js"))
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    environment.globals.update(style=Markup(style), script=Markup(script), script_hash=script_hash)
    environment.filters.update(
        ago=formats.ago,
        counted=formats.counted,
        moment=formats.moment,
        number=formats.number,
        plural=formats.plural,
        reading=formats.reading,
        score=formats.score,
        span=formats.span,
        series_path=series_path,
    )
    return environment
