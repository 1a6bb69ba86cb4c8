"""The templates, and what they can call."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from coord.console import addresses
from coord.flows.jobinfo import JobStatus
from coord.inspect import phrases
from coord.inspect.failures import error_type
from coord.session.wording import printable, span


def _visible(value: object) -> object:
    """Escaping leaves characters that reorder a line or cannot be encoded, so these are spelled out."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


templates = Environment(
    loader=PackageLoader("coord.console"),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"url": addresses.url, "url_of": addresses.url_of, "statuses": [s.value for s in JobStatus]}
templates.filters |= {
    "counted": phrases.counted,
    "error_type": error_type,
    "kind": lambda resource: type(resource).__name__.lower(),
    "number": "{:,}".format,
    "parts": phrases.parts,
    "period": "{:,g} s".format,
    "span": span,
    "utc": "{:%Y-%m-%d %H:%M:%S} UTC".format,
    "who": phrases.who,
    "wrapped": addresses.wrapped,
}
