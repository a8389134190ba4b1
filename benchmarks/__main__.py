"""Run every benchmark in turn, for about an hour. Arguments go to `stane_peers`."""

import subprocess
import sys

BENCHMARKS = (
    "stane_speed stane_peers stane_paper stane_selection stane_real stane_large stability "
    "stability_scale upload service_upload service_latency service_scaling service_chaos "
    "client report everything"
)

missed = []
for name in BENCHMARKS.split():
    print(f"\n# {name}", flush=True)
    arguments = sys.argv[1:] if name == "stane_peers" else []
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *arguments]):
        missed.append(name)
sys.exit(f"\nTargets were missed in: {', '.join(missed)}" if missed else 0)
