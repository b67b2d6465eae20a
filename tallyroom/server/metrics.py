"""The gateway's figures in Prometheus's format. Nothing is by candidate or place."""

import itertools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from aggregator.board.routes import ResultRoutes
from aggregator.board.served import Feed
from ingest.pipeline.meter import Histogram, Meter


class Metrics(Collector):
    def __init__(self, meter: Meter, feed: Feed, results: ResultRoutes, worker: int) -> None:
        self._meter, self._feed, self._results = meter, feed, results
        self._worker = [str(worker)]
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        meter, turnout = self._meter, self._feed.turnout
        for name, summary, label, counts in (
            ("votes", "Votes answered", "outcome", meter.votes),
            ("commit_retries", "Commits that had to be sent again", "cause", meter.retries),
        ):
            counter = CounterMetricFamily(f"tallyroom_{name}", summary, labels=["worker", label])
            for word, count in counts.items():
                counter.add_metric([*self._worker, word], count)
            yield counter
        yield self._histogram("answer_seconds", "From a body being read to its outcome", meter.answer_seconds)
        yield self._histogram("commit_votes", "Votes in each commit", meter.commit_votes)
        for name, summary, value in (
            (
                "fold_lag_seconds",
                "Age of the oldest vote here that the board lacks",
                meter.fold_lag_s(turnout.at),
            ),
            ("board_epoch", "The epoch that the board shows", turnout.epoch),
            ("open_streams", "Readers of /v1/results/stream", self._results.open_streams),
        ):
            gauge = GaugeMetricFamily(f"tallyroom_{name}", summary, labels=["worker"])
            gauge.add_metric(self._worker, value)
            yield gauge

    def _histogram(self, name: str, summary: str, histogram: Histogram) -> Metric:
        family = HistogramMetricFamily(f"tallyroom_{name}", summary, labels=["worker"])
        bounds = [*map(str, histogram.bounds), "+Inf"]
        family.add_metric(
            self._worker,
            list(zip(bounds, itertools.accumulate(histogram.counts), strict=True)),
            histogram.sum,
        )
        return family
