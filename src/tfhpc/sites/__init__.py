"""Site profiles: one cluster's values, and the job scripts and prose that follow from them."""

from tfhpc.sites.profile import Site, load, reference, shipped
from tfhpc.sites.resources import jupyter_options, request_at, resource_options
from tfhpc.sites.scripts import fill, setup_lines
from tfhpc.sites.wording import prose

__all__ = [
    "Site",
    "fill",
    "jupyter_options",
    "load",
    "prose",
    "reference",
    "request_at",
    "resource_options",
    "setup_lines",
    "shipped",
]
