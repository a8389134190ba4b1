"""A result for people to read: as a few sentences, or as one self-contained HTML page."""

from app.report.sentences import findings
from core.network import Network
from core.result import Result

__all__ = ["findings", "render"]


def render(result: Result, network: Network, title: str) -> str:
    """The report on a result. `network` is the one that was analysed."""
    from app.report import page  # here, so that the sentences import without SciPy or Jinja

    return page.render(result, network, title)
