"""The hardware and software that a set of figures belongs to."""

import platform
from importlib import metadata
from pathlib import Path

import joblib

from .contenders import OURS

DISTRIBUTIONS = {"intelex": "scikit-learn-intelex"}


def describe_machine(libraries, threads):
    peers = [DISTRIBUTIONS.get(library, library) for library in libraries if library != OURS]
    versions = [f"{name} {metadata.version(name)}" for name in ["numpy", "scipy", *peers]]
    facts = {
        "CPU": f"{_cpu_name()}, {joblib.cpu_count()} cores",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
    }
    if OURS in libraries:
        import pylinclf

        facts["`pylinclf.build_info()`"] = f"`{pylinclf.build_info()}`"
        facts["threads"] = "all cores" if threads is None else f"{threads} for pylinclf"
    return facts


def _cpu_name():
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
