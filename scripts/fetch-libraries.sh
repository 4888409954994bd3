#!/bin/sh
# Fetches the real libraries that tests/real/test_libraries.py improves, into .cache/libraries.
set -eu
mkdir -p .cache/libraries
cd .cache/libraries
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
pip=../../.venv/bin/pip

[ -e mistune-3.0.2.tar.gz ] || $pip download --no-deps --no-binary mistune mistune==3.0.2
