"""M/M/c/K in Cimba, with a process for each thread or, given a last argument `callbacks`, with plain events.

Callbacks carry no request, so that style gets its mean from Little's law and could not report percentiles.
"""

import sys
import time

import cimba as cb
from mmck import Answer, Queue, answer_with


class Server(cb.Model):
    threads: cb.Param[int]
    limit: cb.Param[int]
    requests: cb.Param[int]
    mean_gap: cb.Param[float]
    mean_service: cb.Param[float]
    in_system: int = 0
    rejected: int = 0
    total_response: float = 0.0
    reject_share: cb.Output[float]
    mean_response: cb.Output[float]

    @cb.on_end
    def measure(self) -> None:
        self.reject_share = self.rejected / self.requests
        self.mean_response = self.total_response / (self.requests - self.rejected)


def worker_model(threads: int) -> Server:
    class Workers(Server):
        waiting: cb.Store[float]

        @cb.process
        def source(self) -> None:
            for _ in range(self.requests):
                cb.hold(cb.random.exponential(self.mean_gap))
                if self.in_system < self.limit:
                    self.in_system += 1
                    self.waiting.put(cb.now())
                else:
                    self.rejected += 1

        @cb.process(copies=threads)
        def worker(self) -> None:
            while True:
                arrived = self.waiting.get()
                cb.hold(cb.random.exponential(self.mean_service))
                self.in_system -= 1
                self.total_response += cb.now() - arrived

    return Workers()


class Events(Server):
    arrivals: int = 0
    changed_at: float = 0.0

    @cb.process
    def begin(self) -> None:
        cb.schedule(self.arrive, cb.random.exponential(self.mean_gap))

    @cb.event
    def arrive(self) -> None:
        now = cb.now()
        self.total_response += self.in_system * (now - self.changed_at)
        self.changed_at = now
        self.arrivals += 1
        if self.arrivals < self.requests:
            cb.schedule(self.arrive, cb.random.exponential(self.mean_gap))
        if self.in_system >= self.limit:
            self.rejected += 1
        else:
            self.in_system += 1
            if self.in_system <= self.threads:
                cb.schedule(self.finish, cb.random.exponential(self.mean_service))

    @cb.event
    def finish(self) -> None:
        now = cb.now()
        self.total_response += self.in_system * (now - self.changed_at)
        self.changed_at = now
        self.in_system -= 1
        if self.in_system >= self.threads:
            cb.schedule(self.finish, cb.random.exponential(self.mean_service))


def simulate(queue: Queue) -> Answer:
    model = Events() if sys.argv[-1] == "callbacks" else worker_model(queue.threads)
    model.threads = queue.threads
    model.limit = queue.requests if queue.places < 0 else queue.threads + queue.places
    model.mean_gap = 1.0 / queue.rate
    model.mean_service = queue.mean_service_s
    for requests in (100, queue.requests):  # the first pass pays for Numba's compilation, and is not timed
        model.requests = requests
        experiment = cb.Experiment(model, window=cb.Window.until_idle(), seed=1)
        start = time.process_time()
        outputs = experiment.run(workers=1, on_failure="raise")[model]
        cpu_seconds = time.process_time() - start
    return Answer(cpu_seconds, float(outputs.reject_share[0, 0]), float(outputs.mean_response[0, 0]))


if __name__ == "__main__":
    answer_with(simulate)
