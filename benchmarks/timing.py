"""What the benchmarks share: fair timing within one run, and a Markdown table."""

import math
import resource
import statistics
import time


def processor_time():
    """A clock for `race` that other work on the machine does not move. It counts ended child processes too."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(contestants, seconds=0.5, most=200, clock=time.perf_counter, warm=False):
    """The median time of each named function. They take turns, so that the machine's load falls on all alike.

    With `warm`, a quick function runs once more before it is timed, so that it does not pay for what ran before it.
    """
    times = {name: [] for name in contestants}
    for _ in range(most):
        waiting = [name for name, taken in times.items() if sum(taken) < seconds]
        for name in waiting:
            if warm and times[name] and times[name][-1] < seconds / 5:
                contestants[name]()
            start = clock()
            contestants[name]()
            times[name].append(clock() - start)
    return {name: statistics.median(taken) for name, taken in times.items()}


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def speed_up(ratio):
    return f"{ratio:.{1 if ratio >= 1 else 2}f}x"


def report(title, rows):
    """Print {input: {contestant: seconds}} with the speed-up on the fastest peer, and return its geometric mean."""
    names = list(dict.fromkeys(name for times in rows.values() for name in times))
    print(f"\n### {title}\n\n| Input | {' | '.join(names)} | Speed-up |\n|{'---|' * (len(names) + 2)}")
    ratios = []
    for label, times in rows.items():
        peers = [taken for name, taken in times.items() if name != "docalc"]
        ratios += [min(peers) / times["docalc"]] if peers else []
        cells = [duration(times[name]) if name in times else "" for name in names]
        print(f"| {label} | {' | '.join(cells)} | {speed_up(ratios[-1]) if peers else ''} |", flush=True)
    mean = statistics.geometric_mean(ratios) if ratios else math.nan
    if ratios:
        print(f"\nGeometric mean: {speed_up(mean)}. Worst row: {speed_up(min(ratios))}.")
    return mean
