#!/usr/bin/env bash
# own_names.sh HEADER CLANG_FLAG...: every macro and file-scope name that the header itself leaves defined.
set -eo pipefail
header=$1
shift

# The system's lines, a marker, then the header's own.
reordered=$(clang -std=c99 -E -dD -x c "$@" "$header" | awk -v file="\"$header\"" '
    /^# [0-9]/ { own = index($0, file); next }
    own { lines[n++] = $0; next }
    !/^#(define|undef)/ { print }
    END { print "int own_names_follow;"; for (i = 0; i < n; i++) print lines[i] }')

awk '/^#define/ { sub(/\(.*/, "", $2); defined[$2] } /^#undef/ { delete defined[$2] }
     END { for (name in defined) print name }' <<<"$reordered"

grep -vE '^#(define|undef)' <<<"$reordered" | clang -std=c99 -w -x cpp-output "$@" -fsyntax-only -Xclang -ast-dump - |
    sed -n '/own_names_follow/,$p' | tail -n +2 | grep -E '^(.-|. .-EnumConstant)' | grep -v ' implicit ' |
    sed -E "s/ '.*//; s/( definition)?( [a-z-]+-linkage)?$//" | awk '$NF ~ /^[A-Za-z_][A-Za-z_0-9]*$/ && $NF !~ /^(struct|union)$/ { print $NF }'
