"""One self-contained HTML page for a whole run."""

from .page import write_report

__all__ = ["write_report"]
