"""Times threadsim beside the floor, Cimba, SimPy and Ciw, and measures how its cost and memory scale.

Timings on a shared machine vary twofold, so each figure is the median of ratios between runs in one round.
threadsim and the floor are timed as whole processes, and the Python peers without start-up or compilation.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from peers import services
from peers.mmck import Queue

ROOT = Path(__file__).resolve().parent.parent
THREADSIM = ROOT / "target/release/threadsim"
FLOOR = ROOT / "target/floor/release/examples/floor"
CHAIN = (ROOT / "scenarios/whole-chain.toml").read_text()

REQUESTS = 20_000_000
SIXTY_FOUR = Queue(64, 64, 608, 0.1, REQUESTS)
QUEUES = {
    "M/M/1": Queue(1, -1, 9, 0.1, REQUESTS),
    "64 threads, queue 64": SIXTY_FOUR,
    "1,000 threads, queue 1,000": Queue(1000, 1000, 9900, 0.1, REQUESTS),
}
# Each peer's script with any last arguments, and the requests that it gets through in a second or two.
PEERS = {
    "Cimba, callbacks": (["cimba_mmck.py", "callbacks"], 10_000_000),
    "Cimba, processes": (["cimba_mmck.py"], 5_000_000),
    "SimPy": (["simpy_mmck.py"], 300_000),
    "Ciw": (["ciw_mmck.py"], 30_000),
}


class Measured(NamedTuple):
    result: Any
    cpu_s: float
    wall_s: float
    peak_mb: float

    def ns_per_request(self) -> float:
        return float(1e9 * self.cpu_s / self.result["total"]["offered"])


def measure(*command: object, parse: bool = True) -> Measured:
    """GNU time reports the peak, because a child of Python would inherit Python's own."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        words = ["time", "-f%M", "-o", peak.name, *map(str, command)]
        child = subprocess.Popen(words, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        if status != 0:
            sys.exit(f"failed: {' '.join(words[4:])}")
        out.seek(0)
        result = json.load(out) if parse else None
        return Measured(result, usage.ru_utime + usage.ru_stime, wall_s, int(peak.read()) / 1000)


def threadsim(scenario: str, *sets: str, command: str = "run", jobs: int = 1, plots: bool = False) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "scenario.toml")
        file.write_text(scenario)
        flags = [f"--set={one}" for one in sets] + ([] if plots else ["--no-plots"])
        options = ["--json", "--jobs", jobs, "--out", Path(folder, "out"), *flags]
        return measure(THREADSIM, command, file, *options, parse=command != "sweep")


def scenario_of(queue: Queue, servers: int = 1) -> str:
    places = queue.places if queue.places >= 0 else "'unlimited'"
    return f"""
        run.duration = '{queue.requests / 10 / (queue.rate * servers)}s'
        servers.web = {{ count = {servers}, max_threads = {queue.threads}, default_queue = {places} }}
        requests.page = {{ url = '/', service = {{ dist = 'exponential', mean = '{queue.mean_service_s}s' }} }}
        traffic.users.rate = '{queue.rate * servers}/s'
    """


def check_answer(who: str, queue: Queue, reject_share: float, mean_response_s: float) -> None:
    """Near saturation a mean settles slowly, so the allowance is wide and shrinks with the run's length."""
    exact_share, exact_mean = queue.exact()
    allowance = 0.01 + 100 / queue.requests**0.5
    if abs(mean_response_s / exact_mean - 1) > allowance or abs(reject_share - exact_share) > allowance / 100:
        sys.exit(f"{who} gives {reject_share} and {mean_response_s} s for {queue}, not {queue.exact()}")


def show(label: str, values: list[float], unit: str = "") -> None:
    spread = f"({min(values):.3g} to {max(values):.3g})"
    print(f"  {label:<58}{statistics.median(values):>9.3g} {unit:<3} {spread}", flush=True)


def against_peers(rounds: int) -> None:
    for title, queue in QUEUES.items():
        print(title)
        own: list[Measured] = []
        ratios: dict[str, list[float]] = {}
        for _ in range(rounds):
            own.append(threadsim(scenario_of(queue)))
            total = own[-1].result["total"]
            check_answer("threadsim", queue, total["rejection_rate"]["value"], total["mean_ms"]["value"] / 1e3)
            runs = {"the floor": (queue, measure(FLOOR, *queue))}
            for name, ([script, *style], requests) in PEERS.items():
                short = queue._replace(requests=requests)
                runs[name] = short, measure(sys.executable, ROOT / "benches/peers" / script, *short, *style)
            for name, (asked, run) in runs.items():
                check_answer(name, asked, run.result["reject_share"], run.result["mean_response_s"])
                ns = 1e9 * run.result.get("cpu_seconds", run.cpu_s) / asked.requests
                ratios.setdefault(name, []).append(ns / own[-1].ns_per_request())
        show("million requests per CPU-second", [1e3 / run.ns_per_request() for run in own])
        show("peak memory", [run.peak_mb for run in own], "MB")
        for name, values in ratios.items():
            show(f"speed against {name}", values, "x")


def against_services(rounds: int) -> None:
    """No formula gives this answer, so the three must agree."""
    print("Four services with parallel calls")
    peers = {"Cimba, processes": ("cimba_services.py", 1_000_000), "SimPy": ("simpy_services.py", 100_000)}
    own: list[Measured] = []
    ratios: dict[str, list[float]] = {}
    for _ in range(rounds):
        own.append(threadsim(services.scenario(REQUESTS // 5)))
        mean_s = own[-1].result["total"]["mean_ms"]["value"] / 1e3
        for name, (script, requests) in peers.items():
            result = measure(sys.executable, ROOT / "benches/peers" / script, requests).result
            if abs(result["mean_response_s"] / mean_s - 1) > 0.01 + 10 / requests**0.5:
                sys.exit(f"{name} gives {result['mean_response_s']} s for the services, and threadsim {mean_s} s")
            ratios.setdefault(name, []).append(1e9 * result["cpu_seconds"] / requests / own[-1].ns_per_request())
    show("million requests per CPU-second", [1e3 / run.ns_per_request() for run in own])
    for name, values in ratios.items():
        show(f"speed against {name}", values, "x")


def against_floor(rounds: int) -> None:
    print("Share of the floor's speed on 64 threads")
    plain = scenario_of(SIXTY_FOUR)
    workloads = {
        "64 threads, queue 64": (plain, 10),
        "the same with a client timeout": (plain + "traffic.users.timeout = '9s'", 10),
        "benches/chain.toml": ((ROOT / "benches/chain.toml").read_text(), 150),
        "four services with parallel calls": (services.scenario(REQUESTS // 5), 10),
    }
    for label, (scenario, replications) in workloads.items():
        shares = []
        for _ in range(rounds):
            floor_ns = 1e9 * measure(FLOOR, *SIXTY_FOUR).cpu_s / REQUESTS
            shares.append(floor_ns / threadsim(scenario, f"run.replications={replications}").ns_per_request())
        show(label, shares)


def shared_cpu(users: int) -> str:
    return f"""
        run.duration = '1000s'
        servers.web = {{ max_threads = {users}, cores = 1 }}
        requests.page = {{ url = '/', steps = [{{ cpu = {{ dist = 'exponential', mean = '1ms' }} }}] }}
        traffic.users = {{ users = {users}, think = '0s' }}
    """


def shared_queue(servers: int) -> str:
    return f"""
        run.duration = '{1e6 / (608 * servers)}s'
        servers.ejb.count = {servers}
        servers.ejb.ejb_apps.x = {{ beans = ['B'], threads = 64, queue = {64 * servers}, alias = true }}
        requests.call.steps = [{{ call = 'B', service = {{ dist = 'exponential', mean = '100ms' }} }}]
        traffic.users.rate = '{608 * servers}/s'
    """


FLEET = """
    run = { duration = '2m', replications = 2 }
    servers.web.count = 1000
    servers.web.max_threads = 20
    servers.web.cores = 1
    requests.page = { url = '/', steps = [{ cpu = { dist = 'exponential', mean = '50ms' } }] }
    traffic.users.rate = '10000/s'
"""


def scaling(rounds: int) -> None:
    print("Cost of a request")
    one, many = scenario_of(SIXTY_FOUR), scenario_of(SIXTY_FOUR, 200)
    least = "balancer.policy = 'least_connections'"
    unused = """
        servers.api = { max_threads = 8, cores = 2, max_connections = 9, apps.api = {} }
        servers.ejb.ejb_apps.x = { beans = ['B'], threads = 1, queue = 1 }
        pools.db = { size = 1, timeout = '1s' }
        requests.other = { url = '/api', steps = [{ cpu = '1ms' }, { call = 'B', steps = [{ pool = 'db' }] }] }
        traffic.users.mix.page = 1
    """
    computing = """
        run.duration = '5h'
        servers.web.max_threads = 200
        servers.web.cores = 8
        requests.page = { url = '/', steps = [{ cpu = { dist = 'exponential', mean = '10ms' } }, { delay = '20ms' }] }
        traffic.users.rate = '40/s'
    """
    autoscale = "servers.web.autoscale = { min = 500, max = 2000, target = '50%', startup = '30s' }"
    pairs = {
        "with features that it does not use against without": (one + unused, one),
        "with a client timeout": (one + "traffic.users.timeout = '9s'", one),
        "200 servers against one": (many, one),
        "the same with least_connections": (many + least, one + least),
        "a schedule queue with 200 sharers against one": (shared_queue(200), shared_queue(1)),
        "the whole chain against 64 threads": (CHAIN.replace("[run]", "[run]\nreplications = 200"), one),
        "a CPU shared by 1,000 against one shared by 10": (shared_cpu(1000), shared_cpu(10)),
        "a CPU with a quota against one without": (computing + "servers.web.cpu_limit = 0.5", computing),
        "1,000 autoscaled instances against 1,000 fixed ones": (FLEET + autoscale, FLEET),
    }
    for label, (large, small) in pairs.items():
        show(label, [threadsim(large).ns_per_request() / threadsim(small).ns_per_request() for _ in range(rounds)], "x")


def studies(rounds: int) -> None:
    print("Studies")
    base = scenario_of(SIXTY_FOUR)

    def sweep_s(jobs: int) -> float:
        points = "sweep.servers.web.max_threads={from=60,to=83}"
        return threadsim(base, "run.duration=5m", points, command="sweep", jobs=jobs).wall_s

    show("a sweep on two workers against one", [sweep_s(1) / sweep_s(2) for _ in range(rounds)], "x")
    sizings = [threadsim(CHAIN, command="size", jobs=2, plots=True).wall_s for _ in range(rounds)]
    show("sizing six settings of the whole chain on two workers", sizings, "s")
    for duration in ("20m", "200m"):
        show(
            f"a run of {duration}, with plots", [threadsim(base, f"run.duration={duration}", plots=True).peak_mb], "MB"
        )
    axes = ["sweep.servers.web.max_threads={from=1,to=100}", "sweep.servers.web.default_queue={from=1,to=50}"]
    large = threadsim(base, "run.duration=2s", *axes, command="sweep", jobs=2, plots=True)
    show("a sweep of 5,000 points, with plots", [large.peak_mb], "MB")


def main() -> None:
    parts: dict[str, Callable[[int], None]] = {
        "peers": against_peers,
        "scaling": scaling,
        "studies": studies,
        "services": against_services,
        "floor": against_floor,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="one part; only `peers` and `services` need Python packages")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    floor = ["--manifest-path", "benches/floor/Cargo.toml", "--target-dir", "target/floor", "--examples"]
    for flags in ([], floor):
        subprocess.run(["cargo", "build", "--release", "--locked", "--quiet", *flags], cwd=ROOT, check=True)
    for name in [args.only] if args.only else parts:
        parts[name](args.rounds)


if __name__ == "__main__":
    main()
