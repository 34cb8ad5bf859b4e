"""The model functions, by name. Every public function that is marked `register` is one."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from farr.core import public
from farr.core.arguments import checked
from farr.data.study_design import imputations_of

F = TypeVar("F", bound=Callable[..., Any])

_FUNCTIONS: dict[str, Callable[..., Any]] = {}
_NAMED: dict[str, "NamedModel"] = {}


class NamedModel(NamedTuple):
    """A function with some options fixed, as "logistic" is `glm` with the binomial family."""

    function: Callable[..., Any]
    fixed: Mapping[str, Any]

    @property
    def options(self) -> list[str]:
        """The options that are left to choose."""
        parameters = list(inspect.signature(self.function).parameters)[2:]
        return [name for name in parameters if name not in self.fixed]


def register(**names: Mapping[str, Any]) -> Callable[[F], F]:
    """Mark a model function. `names` are what `report(model=)` calls it, with fixed options.

    Given imputed data, it is then fitted to each set, and pooled.
    """

    def add(plain: F) -> F:
        @wraps(plain)
        def pooling(formula: str, data: Any, *arguments: Any, **options: Any) -> Any:
            def fit(source: Any) -> Any:
                return plain(formula, source, *arguments, **options)

            if imputations := imputations_of(data):
                return imputations.pooled(fit, data, formula, options.get("event"))
            return fit(data)

        function = checked(cast(F, pooling))  # as `refit` hands it the user's keywords
        _FUNCTIONS[function.__name__] = function
        _NAMED.update({name: NamedModel(function, fixed) for name, fixed in names.items()})
        return function

    return add


def model_function(name: str) -> Callable[..., Any]:
    public.load(name)
    return _FUNCTIONS[name]


def model_functions() -> Mapping[str, Callable[..., Any]]:
    for name, module in public.modules().items():
        if module.startswith("farr.models."):
            public.load(name)
    return _FUNCTIONS


def named_models() -> Mapping[str, NamedModel]:
    model_functions()
    return _NAMED
