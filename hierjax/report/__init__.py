"""The page that `hierjax evaluate --report` writes: `findings`, drawn by `plots`, set by `page`."""

from hierjax.report.findings import Evaluation
from hierjax.report.page import write_report

__all__ = ["Evaluation", "write_report"]
