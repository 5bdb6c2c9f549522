"""M/M/c/K in Ciw. It does not drain, so its mean covers the requests that had finished by the last arrival."""

import math
import time

import ciw
from mmck import Answer, Queue, answer_with


def simulate(queue: Queue) -> Answer:
    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(queue.rate)],
        service_distributions=[ciw.dists.Exponential(1.0 / queue.mean_service_s)],
        number_of_servers=[queue.threads],
        queue_capacities=[math.inf if queue.places < 0 else queue.places],
    )
    ciw.seed(1)
    simulation = ciw.Simulation(network)
    start = time.process_time()
    simulation.simulate_until_max_customers(queue.requests, method="Arrive")
    cpu_seconds = time.process_time() - start

    records = simulation.get_all_records()
    responses = [r.exit_date - r.arrival_date for r in records if r.record_type == "service"]
    rejected = sum(r.record_type == "rejection" for r in records)
    return Answer(cpu_seconds, rejected / queue.requests, sum(responses) / len(responses))


if __name__ == "__main__":
    answer_with(simulate)
