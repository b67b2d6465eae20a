"""One process's figures as Prometheus metrics. Nothing is by candidate or place."""

import itertools
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from aggregator.board.routes import ResultRoutes
from aggregator.board.served import ServedBoard
from aggregator.counting.fold_meter import FoldMeter
from ingest.pipeline.meter import Histogram, Meter


def gateway_metrics(meter: Meter, served: ServedBoard, results: ResultRoutes) -> Iterator[Metric]:
    for name, summary, label, counts in (
        ("tallyroom_votes", "Votes answered", "outcome", meter.votes),
        ("tallyroom_commit_retries", "Commits that had to be sent again", "cause", meter.retries),
    ):
        counter = CounterMetricFamily(name, summary, labels=[label])
        for word, count in counts.items():
            counter.add_metric([word], count)
        yield counter
    yield _histogram(
        "tallyroom_answer_seconds", "From a body being read to its outcome", meter.answer_seconds
    )
    yield _histogram("tallyroom_commit_votes", "Votes in each commit", meter.commit_votes)
    lag_s = meter.fold_lag_s(served.turnout.at)
    yield GaugeMetricFamily(
        "tallyroom_fold_lag_seconds", "Age of the oldest vote that the board lacks", lag_s
    )
    yield GaugeMetricFamily("tallyroom_board_epoch", "The epoch that the board shows", served.turnout.epoch)
    yield GaugeMetricFamily("tallyroom_open_streams", "Readers of /v1/results/stream", results.open_streams)


def folder_metrics(meter: FoldMeter, holds_lease: bool) -> Iterator[Metric]:
    folds = CounterMetricFamily("tallyroom_folds", "Folds tried", labels=["outcome"])
    folds.add_metric(["done"], meter.folds)
    folds.add_metric(["failed"], meter.failures)
    yield folds
    yield CounterMetricFamily("tallyroom_fold_busy_seconds", "Time spent folding", meter.seconds)
    for name, summary, value in (
        ("tallyroom_fold_lease_held", "1 in the folder whose turn it is", holds_lease),
        ("tallyroom_fold_last_success_timestamp_seconds", "When a fold last ended well", meter.succeeded_at),
        ("tallyroom_fold_epoch", "The epoch that this folder last reached", meter.epoch),
        ("tallyroom_fold_votes", "Votes up to that epoch", meter.votes),
        ("tallyroom_fold_final", "1 once that epoch is the final one", meter.final),
    ):
        yield GaugeMetricFamily(name, summary, value)


def _histogram(name: str, summary: str, histogram: Histogram) -> Metric:
    bounds = [*map(str, histogram.bounds), "+Inf"]
    buckets = list(zip(bounds, itertools.accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(name, summary, buckets, histogram.sum)
