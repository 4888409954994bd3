#!/bin/sh
# Installs saggar as users do, from a wheel and from git, and runs it outside the checkout.
set -eu
checkout=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

"$PYTHON" -m pip wheel --no-deps --wheel-dir dist "$checkout"
for origin in "$scratch"/dist/saggar-*.whl "git+file://$checkout"; do
    rm -rf venv demo starter
    "$PYTHON" -m venv venv
    venv/bin/pip install "$origin"
    mkdir demo
    cp "$checkout"/examples/shellsort/*.py "$checkout"/examples/shellsort/crucible.toml demo
    venv/bin/saggar init starter
    for pack in demo starter; do
        venv/bin/saggar check "$pack" > /dev/null
        venv/bin/saggar run "$pack" --json > summary.json
        venv/bin/python -c 'import json, sys; s = json.load(sys.stdin); assert s["best"] < s["baseline"]' < summary.json
    done
    echo "works from $origin"
done
