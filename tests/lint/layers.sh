#!/usr/bin/env bash
# layers.sh FOLDER LAYER...: each layer's files include only that layer and those before it, and no modules include one
# another in a cycle. A module is a .c file and the .h file of the same name. Files at the top may include any layer.
set -uo pipefail
cd "$1" || exit
LAYERS=("${@:2}" .)

# Prints "FILE INCLUDED" for each include of a file in the tree.
list_includes() {
    local file included
    while IFS='"' read -r file included _; do
        file=${file%%:*}
        included=$(dirname "$file")/$included
        [ ! -e "$included" ] || echo "${file#./} $(realpath --relative-to=. "$included")"
    done < <(grep -r --include='*.[ch]' '^#include "' .)
}

rank_of() {
    local rank folder
    folder=$(dirname "$1")
    for rank in "${!LAYERS[@]}"; do [ "${LAYERS[rank]}" != "$folder" ] || { echo "$rank" && return; }; done
    echo "$1 is in no layer" >&2
    return 1
}

includes=$(list_includes)
status=0
while read -r file included; do
    own=$(rank_of "$file") && other=$(rank_of "$included") || exit 1
    if [ "$other" -gt "$own" ]; then
        echo "$file includes $included, of a later layer"
        status=1
    fi
done <<<"$includes"
if ! cycles=$(sed -E 's/\.[ch]( |$)/\1/g' <<<"$includes" | LC_ALL=C tsort 2>&1 >/dev/null); then
    echo "modules include one another in a cycle:" && echo "$cycles"
    status=1
fi
exit $status
