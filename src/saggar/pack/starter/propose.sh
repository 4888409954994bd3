#!/bin/sh
# Stands in for an agent, so that the pack runs at no cost: each turn deletes one note.
# A script of your own would read its instructions from "$CRUCIBLE_PROMPT_FILE".
file=$(git -c core.quotePath=false grep -I -l 'TODO:' -- ':!*.toml' ':!measure.sh' ':!propose.sh' | head -n 1)
[ -n "$file" ] || exit 0
rest=$(awk '!done && /TODO:/ { done = 1; next } { print }' "$file")
printf '%s\n' "$rest" > "$file"
echo "Removed a note from $file"
