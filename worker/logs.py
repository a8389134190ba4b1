"""One log format for every process: JSON lines, or aligned text on a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure() -> None:
    """Fields come from a record's `extra`, and from structlog's context variables."""
    steps: list[Processor] = [structlog.stdlib.ProcessorFormatter.remove_processors_meta]
    if sys.stderr.isatty():
        plain = structlog.dev.plain_traceback  # the rich one would show users' data
        steps += [structlog.dev.ConsoleRenderer(exception_formatter=plain)]
    else:
        steps += [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    fields: list[Processor] = [
        structlog.processors.TimeStamper("iso"),
        structlog.stdlib.add_log_level,
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.ExtraAdder(),
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processors=steps, foreign_pre_chain=fields)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("app", "worker"):
        logging.getLogger(package).setLevel(logging.INFO)
