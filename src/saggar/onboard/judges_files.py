"""Which of a project's files belong to its tests and benchmarks, by the customs of its language."""

import fnmatch
import re
from collections.abc import Collection

from saggar.system.patterns import matcher

_BY_NAME = """
    test/ tests/ testdata/ __tests__/ spec/ bench/ benches/ benchmark/ benchmarks/
    test.* tests.* test_* *_test.* *_tests.* *.test.* *.spec.* run*tests.*
    bench.* bench_* *_bench.* benchmark.* benchmark_* *_benchmark.*
"""
_WHERE_PRESENT = """
    setup.py noxfile.py configure configure.ac Makefile.am *.mk *.cmake CMakePresets.json
    meson.build BUILD.bazel justfile pom.xml *.gradle *.gradle.kts gradlew Rakefile Gemfile .rspec
"""
# By the sign of a tool, the files that it would obey even if they were new.
_OBEYED = {
    "*.py": "conftest.py test_*.py *_test.py *pytest.ini *pytest.toml tox.ini setup.cfg "
    "pyproject.toml sitecustomize* usercustomize* *.pth *.egg-info/ *.dist-info/",
    "[Mm]akefile GNUmakefile": "Makefile makefile GNUmakefile",
    "CMakeLists.txt": "CMakeLists.txt CMakeCache.txt CTest*.cmake",
    "package.json": "package.json .npmrc *.test.* *.spec.* jest.config.* vite*.config.* .mocharc* "
    "__mocks__/ node_modules/",
    "Cargo.toml": "Cargo.toml build.rs .cargo/",
    "go.mod": "go.mod go.work *_test.go",
    # A committed object can pass for a fresh one.
    "*.c *.cc *.cpp": "*.o *.a *.so",
}
_TEST_FOLDER = re.compile("tests?/")


def is_test_or_benchmark(path: str) -> bool:
    return matcher(_BY_NAME.split())(path)


def patterns_for(paths: Collection[str]) -> list[str]:
    """Only those that bear on these files, so that the manifest stays short."""
    names = names_in(paths)
    present = [each for each in f"{_BY_NAME} {_WHERE_PRESENT}".split() if is_among(each, names)]
    return list(dict.fromkeys([*present, *obeyed_in(paths)]))


def obeyed_in(paths: Collection[str]) -> list[str]:
    """The files that this project's tools would obey even if they were new."""
    # What lies deep among the tests, such as a vendored framework, does not tell the language.
    signs = {
        name
        for path in paths
        for folder, _, name in [path.rpartition("/")]
        if not ("/" in folder and _TEST_FOLDER.match(folder)) or name.startswith("test_")
    }
    obeyed = [
        each
        for sign, patterns in _OBEYED.items()
        if any(fnmatch.filter(signs, each) for each in sign.split())
        for each in patterns.split()
    ]
    return list(dict.fromkeys(obeyed))


def names_in(paths: Collection[str]) -> set[str]:
    """Of files, and of folders with a slash. These patterns need no more, which is far quicker."""
    return {name for path in paths for name in re.findall("[^/]+/?", path)}


def is_among(pattern: str, names: Collection[str]) -> bool:
    return bool(fnmatch.filter(names, pattern))
