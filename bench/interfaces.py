#!/usr/bin/env python3
"""Times each operation, small and large, from C++, from Python, by the switch and as a command.

docs/performance.md gives the method.
"""

import argparse
import subprocess
import sys

import suite
from records import BUILD_DIR, RESULTS_DIR, plain_table, write_rows


def _parse_arguments() -> argparse.Namespace:
    parser = suite.parser(__doc__, RESULTS_DIR)
    parser.add_argument("--planning", action="store_true", help="new shapes from C++ instead")
    parser.add_argument("--device", default="cuda", help="or sim, for a rehearsal of the small")
    return parser.parse_args()


def main() -> int:
    arguments = _parse_arguments()
    path = arguments.results / ("planning.csv" if arguments.planning else "interfaces.csv")
    if arguments.planning and not arguments.report:
        for _ in range(2):  # The first run fills the kernel cache.
            text = subprocess.check_output([BUILD_DIR / "bin/host_overhead"], text=True)
        path.write_text(text)
    elif not arguments.report:
        import interfaces_runner  # Imports PyTorch, which takes seconds.

        if arguments.list:
            return suite.print_lines(interfaces_runner.cases())
        if not write_rows(interfaces_runner.rows(arguments.device), path):
            return 1
    print(plain_table(path))
    return 0


if __name__ == "__main__":
    sys.exit(main())
