"""Prints the scorecard as Markdown. Exits 1 if a target is missed that is not marked as known."""

import argparse
import pkgutil
import sys
import time
from importlib import import_module

from benchmarks import trust


def main() -> int:
    found = [module.name for module in pkgutil.iter_modules(trust.__path__)]
    parts = [name for name in found if name != "scorecard" and not name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trust", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--quick", action="store_true", help="few trials, on development tables")
    given = parser.parse_args()

    passed = failed = 0
    for part in given.parts or parts:
        start = time.monotonic()
        print(f"\n## {part}\n\n| Case | Measured | Target | |\n|---|---|---|---|")
        for row in import_module(f"{trust.__name__}.{part}").rows(given.quick):
            remark = ". ".join(filter(None, ["" if row.met else "**Missed**", row.note]))
            print(f"| {row.case} | {row.measured()} | {row.target()} | {remark} |", flush=True)
            missed = row.clearly_missed if given.quick else not row.met
            failed += missed and not row.known_miss
            passed += not missed
        print(f"\n{time.monotonic() - start:.0f} s")
    print(f"\nscorecard: {passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
