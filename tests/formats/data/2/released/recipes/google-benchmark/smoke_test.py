"""A benchmark that is written in Python runs, and the library reports what it did."""

import json
import subprocess
import sys

BENCHMARK = """
import google_benchmark as benchmark

@benchmark.register
@benchmark.option.arg(100)
@benchmark.option.iterations(50)
def add_up(state):
    while state:
        total = sum(range(state.range(0)))
    state.counters["total"] = total

benchmark.main()
"""

report = subprocess.check_output([sys.executable, "-c", BENCHMARK, "--benchmark_format=json"])
(run,) = json.loads(report)["benchmarks"]
assert (run["name"], run["iterations"], run["total"]) == ("add_up/100/iterations:50", 50, 4950), run
assert run["real_time"] > 0, run
