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

# build_folded FLAG...: ran and never_ran are identical, as are the two of a template.
build_folded() {
    cat >folded.cpp <<'END'
volatile int sink;
extern "C" void ran() { sink = 11111; }
extern "C" void never_ran() { sink = 11111; }
template <class T> void store(T) { sink = 22222; }
template void store(int);
template void store(unsigned);
struct alone { alone(); };
alone::alone() { sink = 33333; }
extern "C" void exported() { sink = 44444; }
extern "C" void __exported() __attribute__((alias("exported")));
END
    must clang++ -O1 -g -ffunction-sections "$@" folded.cpp
}

names_all_that_were_folded() {
    # shellcheck disable=SC2046 # one word for each address
    sample_at "$1" $(for address in $(addresses_of "$1" '11111|22222|33333|44444'); do printf '%x\n' $((0x$address - $2)); done)
    view a.pmc --hot work
    matches out "# +never_ran or ran +$1" && matches out "# +void store<int>\(int\) or void store<unsigned int>"
    matches out "# +alone::alone\(\) +$1" && matches out "# +(__)?exported +$1"
    has out "one piece of code is never_ran or ran." && has out --icf=none
}

test_folded_functions_are_all_named() {
    command -v lld-link clang++ >/dev/null || { echo "it needs clang and lld" && exit "$SKIPPED"; }
    build_folded --target=x86_64-linux-gnu -fPIC -c
    must ld.lld -shared --icf=all --build-id folded.o -o folded.so
    names_all_that_were_folded folded.so 0
    build_folded --target=x86_64-pc-windows-itanium -gdwarf -c
    must lld-link /dll /noentry /debug:dwarf /opt:noref,icf /base:0x10000000 folded.o /out:folded.dll
    names_all_that_were_folded folded.dll 0x10000000
}
