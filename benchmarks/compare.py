"""Time pylinclf beside its peers, check every answer, and print Markdown tables."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from scipy import sparse

from .contenders import MODULES, is_installed
from .machine import describe_machine
from .race import Race
from .standings import Standing
from .tables import fit_time, markdown
from .workloads import GROUPS, WORKLOADS

DEFAULT_GROUPS = ["kernel", "family", "linear", "gram"]


def main():
    options = parse_arguments()
    libraries = [library for library in options.only if is_installed(library)]
    for library in sorted(set(options.only) - set(libraries)):
        log(f"{library} is not installed: skipped")

    machine = describe_machine(libraries, options.threads)
    standings = {}
    for group, workloads in GROUPS.items():
        for workload in workloads:
            if group in options.names or workload.name in options.names:
                standings.setdefault(group, []).append(run(workload, libraries, options))

    print(markdown(standings, machine))
    every = [standing for group in standings.values() for standing in group]
    if options.json:
        scores = {s.workload.name: [asdict(score) for score in s.scores] for s in every}
        options.json.write_text(json.dumps({"machine": machine, "scores": scores}, indent=2) + "\n")
    if options.chart:
        from .chart import save_chart

        save_chart(standings, machine["CPU"], options.chart)
    return int(any(not s.scores or (s.ours and not s.ours.solved) for s in every))


def run(workload, libraries, options):
    try:
        race = Race(workload, options.timeout, options.threads)
    except FileNotFoundError as error:
        log(f"{workload.name}: {error}")
        return Standing(workload, 0, [])
    scores = []
    for score in race.run(libraries):
        scores.append(score)
        error = "" if score.error is None else f"error {score.error:.1e}"
        log(f"{workload.name:20} {score.name:30} {fit_time(score):>10}  {score.failure or error}")
    return Standing(workload, megabytes(race.X), scores)


def megabytes(X):
    arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
    return sum(array.nbytes for array in arrays) / 2**20


def log(message):
    print(message, file=sys.stderr, flush=True)


def parse_arguments():
    listing = (f"{group}: {' '.join(w.name for w in members)}" for group, members in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compare",
        description=__doc__,
        epilog="groups and their workloads:\n  " + "\n  ".join(listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        default=DEFAULT_GROUPS,
        help="workloads or groups (%(default)s)",
    )
    add("--only", default=",".join(MODULES), help="contenders to run (%(default)s)")
    add("--timeout", type=float, default=120, help="most seconds for any one call (%(default)s)")
    add("--threads", type=int, help="threads for pylinclf (all cores, which peers always get)")
    add("--json", type=Path, help="write every score to this file")
    add("--chart", type=Path, help="write a bar chart of the speed-ups to this PNG file")
    options = parser.parse_args()

    options.only = options.only.split(",")
    if unknown := set(options.names) - {*GROUPS, *WORKLOADS}:
        parser.error(f"unknown workload or group: {', '.join(sorted(unknown))} (see --help)")
    if unknown := set(options.only) - set(MODULES):
        parser.error(f"unknown contender: {', '.join(sorted(unknown))} (see --help)")
    if options.timeout <= 0 or (options.threads is not None and options.threads < 1):
        parser.error("--timeout and --threads must be positive")
    return options


if __name__ == "__main__":
    sys.exit(main())
