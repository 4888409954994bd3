#!/bin/sh
# Fetches the real libraries that tests/real/test_libraries.py improves, into .cache/libraries.
set -eu
pip=$PWD/.venv/bin/pip
mkdir -p .cache/libraries
cd .cache/libraries
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

[ -e mistune-3.0.2.tar.gz ] || $pip download --no-deps --no-binary mistune mistune==3.0.2

# What `pip install -e . pytest` needs for mistune, since the test has no network.
if [ ! -d wheels ]; then
    $pip download --dest wheels.part setuptools==80.9.0 wheel==0.45.1 pytest==8.4.2
    mv wheels.part wheels
fi

# From this machine's own mirrors, with lists of its own so that the system's stay as they are.
if ! ls cjson_*.orig.tar.gz > /dev/null 2>&1; then
    command -v apt-get > /dev/null || { echo "Without apt, cJSON is left out." >&2; exit 0; }
    apt=$(mktemp -d)
    trap 'rm -rf "$apt"' EXIT
    mkdir "$apt/parts" "$apt/lists"
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/debian.* /etc/apt/sources.list.d/ubuntu.*; do
        [ ! -f "$list" ] ||
            sed -e 's/^deb /deb-src /' -e 's/^Types:.*/Types: deb-src/' "$list" > "$apt/parts/${list##*/}"
    done
    set -- -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$apt/parts" \
        -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt"
    apt-get "$@" update
    apt-get "$@" source --download-only --tar-only cjson
fi
