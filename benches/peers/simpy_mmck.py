"""M/M/c/K in SimPy, in its faster style: one process for each thread takes from a shared Store."""

import math
import random
import time
from collections.abc import Generator

import simpy
from mmck import Answer, Queue, answer_with


def simulate(queue: Queue) -> Answer:
    env = simpy.Environment()
    store = simpy.Store(env)
    draw = random.Random(1).expovariate
    rate, service_rate = queue.rate, 1.0 / queue.mean_service_s
    limit = math.inf if queue.places < 0 else queue.threads + queue.places
    in_system = rejected = 0
    total_response = 0.0

    def worker() -> Generator[simpy.Event, float, None]:
        nonlocal in_system, total_response
        while True:
            arrived = yield store.get()
            yield env.timeout(draw(service_rate))
            in_system -= 1
            total_response += env.now - arrived

    def source() -> Generator[simpy.Event, None, None]:
        nonlocal in_system, rejected
        for _ in range(queue.requests):
            yield env.timeout(draw(rate))
            if in_system < limit:
                in_system += 1
                store.put(env.now)
            else:
                rejected += 1

    for _ in range(queue.threads):
        env.process(worker())
    env.process(source())
    start = time.process_time()
    env.run()
    return Answer(time.process_time() - start, rejected / queue.requests, total_response / (queue.requests - rejected))


if __name__ == "__main__":
    answer_with(simulate)
