"""What every answer consists of."""

from collections.abc import Sequence

from farr.diagnostics.check import Check
from farr.publish.report.document import Block


class WriteUp:
    """Each part is made when it is asked for, so that the answer need not wait for the rest."""

    title: str
    parts: tuple[str, ...] = ()  # those below that it has, besides its opening and results

    def opening(self) -> Sequence[Block]:
        """The answer in words, and what qualifies it."""
        return []

    def results(self) -> Sequence[Block]:
        """Tables and figures."""
        return []

    def participants(self) -> Sequence[Block]:
        return []

    def methods(self) -> Sequence[Block]:
        return []

    def supplement(self) -> Sequence[Block]:
        """Notes on the fit, and its checks in full."""
        return []

    def code(self) -> tuple[str, str]:
        """The Python and the R that give its figures."""
        return "", ""

    def check(self) -> Check | None:
        return None
