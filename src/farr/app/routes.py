"""The page's addresses. A view shows something, and an action changes the study."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from farr.app.forms import Form
from farr.app.session import Session


class Shown(NamedTuple):
    template: str
    values: Mapping[str, Any]


class Download(NamedTuple):
    name: str
    content: bytes


View = Callable[[Session, Form], Shown | Download]
Action = Callable[[Session, Form], str]  # returns the address to show next

SCREENS = {"data": "Data", "prepare": "Prepare", "ask": "Ask", "keep": "Keep"}
VIEWS: dict[str, View] = {}
ACTIONS: dict[str, Action] = {}


def view(function: View) -> View:
    """Its address is its name, with hyphens."""
    VIEWS[function.__name__.replace("_", "-")] = function
    return function


def action(function: Action) -> Action:
    ACTIONS[function.__name__.replace("_", "-")] = function
    return function


def shown(template: str, **values: Any) -> Shown:
    return Shown(f"{template}.html", values)
