"""Runs the benchmark suites and prints their tables as Markdown."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

import suites
from harness import Bench, NeedsData


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--data", type=Path, help="folder of real recordings; tables that need it are skipped without")
    parser.add_argument("--ica", type=Path, default=Path(__file__).parent.parent / "target/release/ica")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    for name in options.suites or names:
        print(f"## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options.ica.resolve(), Path(scratch), options.data and options.data.resolve())
            try:
                for table in importlib.import_module(f"suites.{name}").run(bench):
                    print(table, flush=True)
            except NeedsData:
                print("The rest of this suite needs real recordings: pass --data.\n")


if __name__ == "__main__":
    main()
