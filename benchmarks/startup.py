"""Whole processes: importing docalc beside pyAgrum, and the front-door proof from the command line.

python benchmarks/startup.py, with docalc installed from a wheel by pip, which compiles it and its dependencies.
Leave out the test extra: lark takes longer to load a grammar wherever interegular is installed.
"""

import subprocess
import sys
from functools import partial
from tempfile import gettempdir

from timing import processor_time, race, report


def process(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True, cwd=gettempdir())


if __name__ == "__main__":
    peer = {"pyAgrum": process("-c", "import pyagrum")}
    jobs = {
        "import docalc": {"docalc": process("-c", "import docalc")} | peer,
        "import docalc and load identify": {"docalc": process("-c", "from docalc import identify")} | peer,
        "docalc identify, front door": {
            "docalc": process("-m", "docalc", "identify", "P(Y|do(X))", "--graph", "X -> M -> Y; X <-> Y")
        },
    }
    rows = {label: race(each, seconds=2, clock=processor_time) for label, each in jobs.items()}
    report("Start-up, as a whole process", rows)
