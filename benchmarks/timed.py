"""Run Python with the given arguments, and append its time and peak memory to a log."""

import json
import os
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call([sys.executable, *sys.argv[2:]])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    record = [
        sys.argv[3],
        time.perf_counter() - start,
        peak * (1 if sys.platform == "darwin" else 1024),
    ]
    log = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(log, json.dumps(record).encode() + b"\n")
    sys.exit(status)
