#!/usr/bin/env python3
"""Times GEMM beside cuBLAS, through torch.matmul. docs/performance.md gives the method."""

import sys

import suite
from gemm_cases import KEY_COLUMNS, all_cases
from records import RESULTS_DIR, ResultFile, speedup_table


def main() -> int:
    parser = suite.parser(__doc__, RESULTS_DIR / "gemm.csv")
    parser.add_argument("words", nargs="*", help="only cases that have all these, as: 4096 bf16")
    arguments = parser.parse_args()

    known = all_cases()
    words = {word.lower() for word in arguments.words}
    cases = [case for case in known if words <= set(case.key())]
    if not cases:
        groups = ", ".join(dict.fromkeys(case.group for case in known))
        raise SystemExit(
            f"no case has all of {', '.join(sorted(words))}; a word must be a shape, a type, "
            f"transposes such as nt, or one of {groups}"
        )
    if arguments.list:
        return suite.print_lines(cases)
    results = ResultFile(arguments.csv, KEY_COLUMNS, (case.key() for case in known))
    run = None if arguments.report else suite.Run(cases, "gemm_runner")
    if run:
        run.measure(cases, results, run.runner.measure)
        run.planner.check_no_other_plans()
    rows = [results.rows[case.key()] for case in cases if case.key() in results.rows]
    print(speedup_table(rows, "group", "dtype"))
    return run.status if run else 0


if __name__ == "__main__":
    sys.exit(main())
