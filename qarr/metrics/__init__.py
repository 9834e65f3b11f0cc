"""The official metrics of SQuAD, MRQA, DROP, Quoref and MultiSpanQA. Only Q², in `q2`, needs torch."""

from qarr.metrics.base import METRICS, Metric, get_metric
from qarr.metrics.scoring import Scores, score_predictions

__all__ = ["METRICS", "Metric", "Scores", "get_metric", "score_predictions"]
