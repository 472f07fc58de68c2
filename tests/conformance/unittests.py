"""Runs one file of mpi4py's tests in a rank, but for those whose ids match the other arguments."""

import fnmatch
import importlib
import os
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def main() -> None:
    path, left_out = Path(sys.argv[1]), sys.argv[2:]
    sys.path.insert(0, str(path.parent))
    tests = flatten(unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(path.stem)))
    kept = [test for test in tests if not any(fnmatch.fnmatch(test.id(), pattern) for pattern in left_out)]
    result = unittest.TestResult()
    result.failfast = True
    unittest.TestSuite(kept).run(result)
    for test, trace in result.errors + result.failures:
        print(test.id(), *trace.splitlines()[-5:], sep="\n", flush=True)
        # The other ranks may be waiting for this one, so it must not finalize.
        os._exit(1)


if __name__ == "__main__":
    main()
