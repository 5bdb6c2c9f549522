"""The chain of services in SimPy: a process for each request and branch, and a Resource for each service."""

import random
import time
from collections.abc import Generator

import simpy
from services import CATALOG, FRONT, PRICING, RATE, REVIEWS, Answer, Service, answer_with

Steps = Generator[simpy.Event, object, None]


def simulate(requests: int) -> Answer:
    env = simpy.Environment()
    draw = random.Random(1).expovariate
    threads = {service: simpy.Resource(env, service.threads) for service in (FRONT, CATALOG, PRICING, REVIEWS)}
    total_response = 0.0

    def serve(service: Service, then: Steps | None = None) -> Steps:
        with threads[service].request() as thread:
            yield thread
            yield env.timeout(draw(1.0 / service.mean_s))
            if then is not None:
                yield from then

    def call_both() -> Steps:
        yield env.process(serve(CATALOG, serve(PRICING))) & env.process(serve(REVIEWS))

    def request() -> Steps:
        nonlocal total_response
        arrived = env.now
        yield from serve(FRONT, call_both())
        total_response += env.now - arrived

    def source() -> Steps:
        for _ in range(requests):
            yield env.timeout(draw(RATE))
            env.process(request())

    env.process(source())
    start = time.process_time()
    env.run()
    return Answer(time.process_time() - start, total_response / requests)


if __name__ == "__main__":
    answer_with(simulate)
