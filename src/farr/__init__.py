"""Farr: biostatistics from a data file to R's numbers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farr.errors import FarrError as FarrError
from farr.errors import FarrWarning as FarrWarning

if TYPE_CHECKING:
    from farr.analysis.anova import anova as anova
    from farr.data.examples import example as example
    from farr.data.sources import read as read
    from farr.models.fit import Fit as Fit
    from farr.models.generalised import glm as glm
    from farr.models.linear import lm as lm
    from farr.models.links import expit as expit
    from farr.models.links import logit as logit

# Each name loads on first use, so that `import farr` loads no numerical library.
_PUBLIC = {
    "analysis.anova": ["anova"],
    "data.examples": ["example"],
    "data.sources": ["read"],
    "models.fit": ["Fit"],
    "models.generalised": ["glm"],
    "models.linear": ["lm"],
    "models.links": ["expit", "logit"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = ["FarrError", "FarrWarning"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("farr")
    if name not in _HOMES:
        raise AttributeError(f"module 'farr' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"farr.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
