"""The M/M/c/K queue that every peer simulates, and how a peer gives its answer."""

import json
import math
import sys
from collections.abc import Callable
from typing import NamedTuple


class Queue(NamedTuple):
    threads: int
    places: int  # negative: unlimited
    rate: float
    mean_service_s: float
    requests: int

    def exact(self) -> tuple[float, float]:
        """The share rejected, and the mean response in seconds."""
        logs = [0.0]
        for n in range(1, self.threads + (self.places if self.places >= 0 else 5000) + 1):
            logs.append(logs[-1] + math.log(self.rate * self.mean_service_s / min(n, self.threads)))
        top = max(logs)
        weights = [math.exp(log - top) for log in logs]
        rejected = weights[-1] / sum(weights)
        inside = sum(n * weight for n, weight in enumerate(weights)) / sum(weights)
        return rejected, inside / (self.rate * (1 - rejected))


class Answer(NamedTuple):
    cpu_seconds: float
    reject_share: float
    mean_response_s: float


def answer_with(simulate: Callable[[Queue], Answer]) -> None:
    """Reads THREADS PLACES RATE MEAN_SERVICE_S REQUESTS from the command line, and prints one line of JSON."""
    threads, places, rate, mean_service_s, requests = sys.argv[1:6]
    queue = Queue(int(threads), int(places), float(rate), float(mean_service_s), int(requests))
    print(json.dumps(simulate(queue)._asdict()))
