"""Farr: biostatistics from a data file to R's numbers."""

from importlib import import_module
from typing import Any

from farr.core import forks as forks  # which must see every fork
from farr.core import public

# Each name loads on first use, so that `import farr` loads no numerical library.
__all__ = list(public.modules())


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("farr")
    if name not in public.modules():
        raise AttributeError(f"module 'farr' has no attribute {name!r}")
    value = public.load(name)
    if not isinstance(value, type):
        value = import_module("farr.core.arguments").checked(value)
        value.__module__ = __name__  # where pickle finds it
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return __all__
