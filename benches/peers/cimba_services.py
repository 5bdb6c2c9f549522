"""The chain of services in Cimba: a process for each thread, which takes its callers from a Store and resumes them."""

import time

import cimba as cb
from services import CATALOG, FRONT, PRICING, RATE, REVIEWS, Answer, answer_with

# Compiled code can read plain numbers, but not the fields of a tuple.
FRONT_S, CATALOG_S, PRICING_S, REVIEWS_S = (service.mean_s for service in (FRONT, CATALOG, PRICING, REVIEWS))


class Services(cb.Model):
    requests: cb.Param[int]
    at_front: cb.Store[float]
    at_catalog: cb.Store[int]
    at_pricing: cb.Store[int]
    at_reviews: cb.Store[int]
    total_response: float = 0.0
    mean_response: cb.Output[float]

    @cb.process
    def source(self) -> None:
        for _ in range(self.requests):
            cb.hold(cb.random.exponential(1.0 / RATE))
            self.at_front.put(cb.now())

    @cb.process(copies=FRONT.threads)
    def front(self) -> None:
        while True:
            arrived = self.at_front.get()
            cb.hold(cb.random.exponential(FRONT_S))
            self.at_catalog.put(cb.this_process().pointer)
            self.at_reviews.put(cb.this_process().pointer)
            cb.suspend()
            cb.suspend()
            self.total_response += cb.now() - arrived

    @cb.process(copies=CATALOG.threads)
    def catalog(self) -> None:
        while True:
            caller = cb.Process(self.at_catalog.get())
            cb.hold(cb.random.exponential(CATALOG_S))
            self.at_pricing.put(cb.this_process().pointer)
            cb.suspend()
            caller.resume(0)

    @cb.process(copies=PRICING.threads)
    def pricing(self) -> None:
        while True:
            caller = cb.Process(self.at_pricing.get())
            cb.hold(cb.random.exponential(PRICING_S))
            caller.resume(0)

    @cb.process(copies=REVIEWS.threads)
    def reviews(self) -> None:
        while True:
            caller = cb.Process(self.at_reviews.get())
            cb.hold(cb.random.exponential(REVIEWS_S))
            caller.resume(0)

    @cb.on_end
    def measure(self) -> None:
        self.mean_response = self.total_response / self.requests


def simulate(requests: int) -> Answer:
    model = Services()
    for count in (100, requests):  # the first pass pays for Numba's compilation, and is not timed
        model.requests = count
        experiment = cb.Experiment(model, window=cb.Window.until_idle(), seed=1)
        start = time.process_time()
        outputs = experiment.run(workers=1, on_failure="raise")[model]
        cpu_seconds = time.process_time() - start
    return Answer(cpu_seconds, float(outputs.mean_response[0, 0]))


if __name__ == "__main__":
    answer_with(simulate)
