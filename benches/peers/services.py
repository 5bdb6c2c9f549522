"""The chain of services that threadsim, SimPy and Cimba all simulate.

The front works, and then calls the catalog and the reviews at once. The catalog works, and then calls pricing. A caller
keeps its thread while it waits. Arrivals are Poisson, work is exponential, and queues have no limit.
"""

import json
import sys
from collections.abc import Callable
from typing import NamedTuple


class Service(NamedTuple):
    threads: int
    mean_s: float


RATE = 150.0
FRONT = Service(16, 0.005)
CATALOG = Service(8, 0.02)
PRICING = Service(4, 0.015)
REVIEWS = Service(7, 0.03)


class Answer(NamedTuple):
    cpu_seconds: float
    mean_response_s: float


def scenario(requests: int) -> str:
    """For threadsim, in ten replications."""
    calls = {
        "front": (FRONT, ["{ parallel = [[{ request = 'catalog' }], [{ request = 'reviews' }]] }"]),
        "catalog": (CATALOG, ["{ request = 'pricing' }"]),
        "pricing": (PRICING, []),
        "reviews": (REVIEWS, []),
    }
    lines = [f"run.duration = '{requests / 10 / RATE}s'", f"traffic.users = {{ rate = '{RATE}/s', mix.front = 1 }}"]
    for name, (service, then) in calls.items():
        steps = ", ".join([f"{{ delay = {{ dist = 'exponential', mean = '{service.mean_s}s' }} }}", *then])
        lines.append(f"servers.{name}.max_threads = {service.threads}")
        lines.append(f"requests.{name} = {{ url = '/', server = '{name}', steps = [{steps}] }}")
    return "\n".join(lines)


def answer_with(simulate: Callable[[int], Answer]) -> None:
    """Reads the number of requests from the command line, and prints one line of JSON."""
    print(json.dumps(simulate(int(sys.argv[1]))._asdict()))
