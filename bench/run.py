"""Times trytrace and its peers on the same programs, in one run.

python3 bench/run.py [WORKLOAD...] [--repeat N]
"""

import argparse
from collections.abc import Callable

import auditing
import commands
import plugin
import python_suites
import rust_suites
import watching
from workshop import Workshop

WORKLOADS: dict[str, Callable[[Workshop], None]] = {
    "jax": python_suites.jax,
    "jax-tenfold": python_suites.jax_tenfold,
    "watch-jax": watching.jax,
    "watch-tensorflow": watching.tensorflow,
    "python": python_suites.plain,
    "witness": auditing.witness,
    "inject": auditing.injection,
    "plugin": plugin.against_plain_pytest,
    "rust": rust_suites.against_trybuild,
    "parse": commands.parse,
    "formats": commands.formats,
    "scaling": commands.scaling,
    "commands": commands.others,
    "library": rust_suites.library,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--repeat", type=int, default=3, help="runs of each command (median)")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload: {', '.join(unknown)}")
    workshop = Workshop(options.repeat)
    for name in options.workloads or WORKLOADS:
        print(f"\n{name}", flush=True)
        WORKLOADS[name](workshop)


if __name__ == "__main__":
    main()
