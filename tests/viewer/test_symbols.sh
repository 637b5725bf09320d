# --hot on forged samples: which file names them, at which line, and how wide.
# shellcheck shell=bash

sample_at() { forge a.pmc <<<"module $PWD/$1 $(build_id "$1")"$'\n'"$(printf 'sample 1 1 0x%s\n' "${@:2}")"$'\nresult work wall=10'; }

# addresses_of FILE PATTERN: of the instructions that match.
addresses_of() { llvm-objdump -d --no-show-raw-insn "$1" | awk -v wanted="$2" '$0 ~ wanted { print $1 }' | tr -d :; }

test_inlined_code_is_shown_at_the_programs_own_line() {
    cat >helpers.h <<'END'
extern volatile int sink;
__attribute__((always_inline)) static inline void put(int value) { sink = value; }
__attribute__((always_inline)) static inline void put_twice(int value) { put(value), sink = 0; }
END
    cat >own.c <<'END'
#include "helpers.h"
#include <emmintrin.h>
volatile int sink;
void step(__m128i *v) {
    put(11111);
    put_twice(22222);
    v[0] = _mm_mul_epu32(v[1], v[2]);
}
END
    [ "$(uname -m)" = x86_64 ] || { echo "it is written for x86-64" && exit "$SKIPPED"; }
    must cc -O1 -g -shared -fPIC -Wl,--build-id own.c -o own.so
    # shellcheck disable=SC2046 # one word for each address
    sample_at own.so $(addresses_of own.so '11111|22222|pmuludq')
    for tool in addr2line llvm-symbolizer; do
        with_only "$tool"
        view a.pmc --hot work
        matches out '33.3% .* helpers.h:2 +put, inlined in step at own.c:5$'
        matches out '33.3% .* helpers.h:2 +put, inlined in step at own.c:6$'
        matches out '33.3% .* own.c:7 +step$'
        has out 'own.c:7 in _mm_mul_epu32'
        lacks out emmintrin
    done
}

test_a_stripped_program_is_named_from_its_full_copy_or_debug_file() {
    build_and_sample subject
    local id place
    id=$(build_id subject)
    must objcopy --only-keep-debug subject names
    cp subject full && must strip subject
    view a.pmc --hot work && names_nothing subject "point --binaries at its full copy"
    for place in full:kept/subject full:kept/renamed names:kept/subject.debug "names:kept/.build-id/${id:0:2}/${id:2}.debug" \
        names:subject.debug names:.debug/subject.debug; do
        must install -D "${place%%:*}" "${place#*:}"
        view a.pmc --hot work --binaries kept && names_both subject && has out 0x3039
        rm "${place#*:}"
    done
    view a.pmc --hot work --binaries names && names_both subject
    build kept/subject -DVARIANT=2
    view a.pmc --hot work --binaries kept && names_nothing subject "is stripped"
    rm subject
    view a.pmc --hot work --binaries names && names_both subject && has out "point --binaries at it as well"
}

test_long_names_are_short_and_can_be_told_apart() {
    local long names=()
    long=$(printf 'Component%.0s' {1..40})
    for middle in A B; do names+=("_Z4sortI$((2 * ${#long} + 1))$long$middle${long}Evv"); done
    printf 'int %s(void) { return 12345; }\n' "${names[@]}" >"${long:0:200}.c"
    must cc -O0 -g -shared -fPIC -Wl,--build-id ./*.c -o "${long:0:200}.so"
    # shellcheck disable=SC2046 # one word for each address
    sample_at ./*.so $(addresses_of ./*.so 12345)
    view a.pmc --hot work
    [ "$(wc -L <out)" -le 200 ] || die "a row is $(wc -L <out) columns wide"
    same "$(head -n 2 out | grep sort | sort -u | wc -l)" 2
}
