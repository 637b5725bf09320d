# Samples in the kernel: whose symbols may name them, and that no address of the kernel is shown.
# shellcheck shell=bash

# note FILE HEX_BUILD_ID: an ELF note with an id of 4 bytes, after one of another kind.
note() {
    mkdir -p "$(dirname "$1")"
    printf '\4\0\0\0\4\0\0\0\3\0\0\0Xen\0....\4\0\0\0\4\0\0\0\3\0\0\0GNU\0%b' "\x${2:0:2}\x${2:2:2}\x${2:4:2}\x${2:6:2}" >"$1"
}

# The viewer finds a kernel 11111111 running, with the modules gpu (22222222) and gpu_helper.
with_running_kernel() {
    must cc -shared -fPIC "$SUITE/other_kernel.c" -ldl -o other_kernel.so
    PMCVIEW=(env LD_PRELOAD="$PWD/other_kernel.so" ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" "${PMCVIEW[-1]}")
    note sys/kernel/notes 11111111
    note sys/module/gpu/notes/.note.gnu.build-id 22222222
    mkdir proc
    printf '%s 16384 0 - Live 0x%s\n' gpu ffffffffc0a01000 gpu_helper ffffffffc0a02000 >proc/modules
    tr '>' '\t' >proc/kallsyms <<'END'
ffffffff9a200000 T _stext
ffffffff9a200000 T first
ffffffff9a200100 T __sched_text_start
ffffffff9a200100 T __schedule
ffffffff9a200200 T __memcpy
ffffffff9a200200 T memcpy
ffffffff9a200300 T _etext
ffffffff9a200400 D jiffies
ffffffffc0a02000 t help>[gpu_helper]
ffffffffc0a01080 t gpu_spin>[gpu]
ffffffffc0a01000 t gpu_init>[gpu]
END
}

# forge_kernel KERNEL_ID MODULE_ID
forge_kernel() {
    forge a.pmc < <(echo "kernel [kernel] $1" && printf 'sample 1 1 0x%s\n' 4 110 110 110 208 310 410 &&
        echo "kernel [gpu] $2" && printf 'sample 1 1 0x%s\n' 9c 9c 1010 && echo result work wall=10)
}

shows_no_address() { cat out err >said && lacks said 'ffff|9a200|c0a0'; }

test_the_running_kernel_names_its_own_samples() {
    with_running_kernel && forge_kernel 11111111 22222222
    view a.pmc --hot work && shows_no_address
    same "$(first_line)" "30.0% 3 __schedule [kernel]"
    matches out '20.0% .* gpu_spin +\[gpu\]' && matches out '20.0% .* \[gpu\]\+0x9c +gpu_spin\+0x1c$'
    matches out '\[kernel\]\+0x4 +first\+0x4$' && matches out '\[kernel\]\+0x208 +memcpy\+0x8$'
    matches out '20.0% .* \(unnamed code\) +\[kernel\]' && lacks out 'help|jiffies|text'
    has out "100.0% of them are in the kernel"
    view a.pmc --html a.html && has a.html gpu_spin && lacks a.html '9a200|c0a01'
}

test_another_build_names_nothing() {
    with_running_kernel && forge_kernel 11111112 22222222
    view a.pmc --hot work && shows_no_address
    has out "[kernel], which is not the kernel that is running" && lacks out 'schedule|memcpy' && has out gpu_spin
    forge_kernel 11111111 22222223
    view a.pmc --hot work && has out "[gpu], which is not loaded here, or is another build" && lacks out gpu_spin
    forge_kernel 11111111 ""
    rm -r sys/module
    view a.pmc --hot work && has out "[gpu], which has no build id" && lacks out gpu_spin
}

test_hidden_addresses_give_offsets_and_the_remedy() {
    with_running_kernel && forge_kernel 11111111 22222222
    sed -Ei 's/ffffffff[0-9a-f]{8}/0000000000000000/' proc/kallsyms proc/modules
    view a.pmc --hot work
    same "$(first_line)" "70.0% 7 (unnamed code) [kernel]"
    same "$(grep -c 'hidden from this user in /proc/kallsyms; run pmcview as root' out)" 2
}

test_code_in_no_known_module_is_not_the_kernels_first_function() {
    with_running_kernel
    forge a.pmc <<<$'kernel [kernel]\nsample 1 1 0\nresult work wall=10'
    view a.pmc --hot work && lacks out first && has out "code in no known module"
    same "$(first_line)" "100.0% 1 (unnamed code) [kernel, module not known]"
}

build_vmlinux() {
    must clang --target=x86_64-linux-gnu -O0 -g -mcmodel=kernel -fno-pic -static -nostdlib -fuse-ld=lld "${@:2}" \
        -Wl,--build-id,-e,main,-Ttext=0xffffffff81000000,--defsym=_stext=plugin_work "$SUITE/subject.c" -o "$1"
}

test_a_matching_vmlinux_gives_lines_and_instructions() {
    mkdir kept && build_vmlinux kept/vmlinux-6.1 && places kept/vmlinux-6.1
    local loop tools
    loop=$(llvm-objdump -d --no-show-raw-insn kept/vmlinux-6.1 | awk '$2 == "jmp" { print $1; exit }' | tr -d :)
    forge a.pmc < <(echo "kernel [kernel] $(build_id kept/vmlinux-6.1)" && echo result work wall=10 &&
        printf 'sample 1 1 %d\n' $((PRIVATE - PUBLIC)) $((INLINED - PUBLIC)) $((INLINED - PUBLIC)) $((0x$loop - PUBLIC)))
    build_vmlinux vmlinux -DVARIANT=2
    view a.pmc --hot work && has out "point --binaries at its vmlinux" && lacks out _work
    for tools in "addr2line objdump" "llvm-symbolizer llvm-objdump"; do
        [[ $tools == llvm* || $(uname -m) == x86_64 ]] || continue
        # shellcheck disable=SC2086 # the tools are to be split
        with_only $tools
        view a.pmc --hot work --binaries kept && shows_no_address
        same "$(first_line)" "75.0% 3 private_work [kernel]"
        has out "subject.c:$(line_of inlined)" && matches out '0x3039|12345' && matches out 'jmp 0x[0-9a-f]{1,2} '
    done
}

test_a_windows_driver_is_found_by_the_kernels_path_and_checked() {
    local path id
    mkdir -p drive/Windows/drivers && export SystemRoot=$PWD/drive/Windows SystemDrive=$PWD/drive
    must clang --target=x86_64-pc-windows-gnu -O0 -g -c "$SUITE/subject.c" -o subject.obj
    echo 'void __main(void) {}' | must clang --target=x86_64-pc-windows-gnu -x c -c - -o start.obj
    must lld-link /debug:dwarf /entry:main /subsystem:native /out:drive/Windows/drivers/gpu.sys subject.obj start.obj
    places drive/Windows/drivers/gpu.sys && id=$(build_id drive/Windows/drivers/gpu.sys)
    driver_at() { forge a.pmc < <(printf 'kernel %s %s\n' "$1" "$2" && echo "sample 1 1 $INLINED" && echo result work wall=10); }
    for path in '\SystemRoot' '\Device\HarddiskVolume3\Windows' '\Windows' "\\??\\$SystemRoot"; do
        driver_at "$path\\drivers\\gpu.sys" "${id:0:16}"
        view a.pmc --hot work && same "$(first_line)" "100.0% 1 private_work gpu.sys"
    done
    driver_at '\SystemRoot\drivers\gpu.sys' "01020304${id:8:8}"
    view a.pmc --hot work && has out "is another version here" && lacks out _work
    driver_at '\SystemRoot\drivers\gpu.sys' "00000000${id:8:8}"
    view a.pmc --hot work && has out "has no time stamp" && lacks out _work
}

# With the rights, the kernel and the waits are in the capture. Without them, the viewer says what would give them.
test_a_real_run_shows_the_kernel_and_the_waits_or_the_remedy() {
    must cc -O0 -g -I"$ROOT" -pthread -Wl,--build-id "$SUITE/subject_kernel.c" "$OUT/objects/library.o" -o subject
    local has
    has=$(timeout 120 ./subject a.pmc) || { [ $? = "$SKIPPED" ] && echo "sampling is refused" && exit "$SKIPPED"; } || die "it failed"
    if ((has & 8)); then
        view a.pmc --hot copy && lacks out 'ffffffff[89a-c][0-9a-f]{7}'
        [[ $(sed -n 2p out) == *"[kernel"* ]] || die "the first row is not in the kernel"
        matches out '^[0-9]{2,3}\.[0-9]% of them are in the kernel'
        if grep -q '^ffff.* _stext' /proc/kallsyms; then matches out '\[kernel\]\+0x[0-9a-f]+ +[a-z_0-9.]+\+0x'; fi
        view a.pmc --hot nap && has out "Where nap was blocked" && matches out ' 20 waits .*nanosleep' && has out "from take_nap"
    else
        timeout 120 "${PMCVIEW[@]}" a.pmc --hot copy >out 2>&1
        has out "no samples in the kernel" && has out perf_event_paranoid
        timeout 120 "${PMCVIEW[@]}" a.pmc --hot nap >out 2>&1
        has out "To see where it waited, record with sample_stacks, as root"
    fi
}
