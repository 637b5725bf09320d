#!/usr/bin/env bash
# Runs the suites named, or all: each is a folder here with a run.sh, whose lines lib.sh describes.
# As root on Debian it first installs what packages.txt lists. With CI=true, a missing tool is a failure.
set -u
cd "$(dirname "$0")" || exit 2
LOGS=../build/tests

absent_packages() {
    local package command
    while read -r package command; do
        [ -n "$command" ] && command -v "$command" >/dev/null && continue
        # shellcheck disable=SC2016 # the format is dpkg's to expand
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || echo "$package"
    done < <(grep -v '^#' packages.txt)
}

install_packages() {
    local packages
    [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null || return 0
    mapfile -t packages < <(absent_packages)
    [ "${#packages[@]}" -gt 0 ] || return 0
    echo "Installing ${packages[*]}"
    {
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
    } </dev/null >"$LOGS/install.log" 2>&1 && return
    tail -n 10 "$LOGS/install.log" | sed 's/^/  /'
    echo "That failed; running what can run without them."
}

# Prints a suite's lines with its name before each test's. A suite may exit with 1 if one of its lines says why.
run_suite() {
    local suite=$1 log=$LOGS/$1.log status
    timeout --foreground -k 10 "${SUITE_SECONDS:-1800}" "./$suite/run.sh" </dev/null 2>&1 | tee "$log" |
        sed -uE "s,^(ok|FAIL|skip|missing) ($suite/)?,\\1 $suite/,"
    status=${PIPESTATUS[0]}
    [ -z "$(tail -c 1 "$log")" ] || echo
    if [ "$status" -eq 124 ]; then
        echo "FAIL $suite: it ran out of time"
    elif [ "$status" -gt 1 ] || { [ "$status" -eq 1 ] && ! grep -aqE '^(FAIL|missing) ' "$log"; }; then
        echo "FAIL $suite: exit status $status"
    elif ! grep -aqE '^(ok|FAIL|skip|missing) ' "$log"; then
        echo "FAIL $suite: it ran no test"
    fi
}

all=(*/run.sh)
all=("${all[@]%/run.sh}")
[ $# -gt 0 ] || set -- "${all[@]}"
for suite; do
    [[ " ${all[*]} " == *" $suite "* ]] && continue
    echo "There is no suite \"$suite\". Choose from: ${all[*]}" >&2
    exit 2
done

mkdir -p "$LOGS"
install_packages
lines=$(mktemp)
trap 'rm -f "$lines"' EXIT
for suite; do
    started=$SECONDS
    echo "== $suite"
    run_suite "$suite" | tee -a "$lines"
    echo "== $suite took $((SECONDS - started)) s"
done

echo
failing='^FAIL '
[ "${CI:-}" != true ] || failing='^(FAIL|missing) '
grep -aE '^(skip|missing|FAIL) ' "$lines" | LC_ALL=C sort -s -r -k 1,1
if grep -aq '^missing ' "$lines"; then
    wanted=$(sed -n '/^missing /{ s/ (.*//; s/.*: //p }' "$lines" | tr ' ' '\n' | LC_ALL=C sort -u | paste -sd ' ')
    echo "To run what is missing: sudo apt-get install $wanted"
fi
failed=$(grep -acE "$failing" "$lines")
echo "$(grep -ac '^ok ' "$lines") passed, $failed failed"
[ "$failed" -eq 0 ]
