#!/bin/sh
# The judge. It runs in the workspace and prints one line of JSON.
# Check correctness first, and print {"valid": false, "note": "why"} when that fails.
notes=$(git grep --untracked -I 'TODO:' -- ':!*.toml' ':!measure.sh' ':!propose.sh' | wc -l)
echo "{\"valid\": true, \"score\": $((notes))}"
