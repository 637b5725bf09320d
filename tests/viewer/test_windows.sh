# What only the Windows build does: PE files, dbghelp, starting tools, and wildcards.
# shellcheck shell=bash disable=SC2034 # view reads PMCVIEW

build_with_mingw() { must x86_64-w64-mingw32-gcc -O0 -g "${@:2}" "$SUITE/subject.c" -o "$1"; }

# As MSVC would: CodeView in a PDB, and no symbols in the program.
build_with_pdb() {
    must clang --target=x86_64-pc-windows-msvc -O0 -g -gcodeview "$@" -c "$SUITE/subject.c" -o subject.obj
    must lld-link /debug:symtab /entry:main /subsystem:console /out:listed.exe subject.obj
    must lld-link /debug /entry:main /subsystem:console /export:plugin_work /out:subject.exe subject.obj
    places listed.exe
}

# Wine runs no Linux program by name, so each tool is a Windows program that hands over to one.
with_tools() {
    mkdir "my tools"
    for tool; do cp "$OUT/modelled_tool.exe" "my tools/$tool.exe"; done
    export WINEPATH="Z:$PWD/my tools"
}

test_dbghelp_reads_a_pdb() {
    build_with_pdb
    forge_samples subject.exe "Z:${PWD//\//\\}\\subject.exe"
    view a.pmc --hot work && names_both subject.exe
    mkdir symbols && mv subject.pdb symbols/
    view a.pmc --hot work && names_nothing subject.exe "that build's PDB"
    view a.pmc --hot work --binaries symbols && names_both subject.exe
}

test_a_rebuilt_program_or_pdb_gives_offsets() {
    build_with_pdb
    forge_samples subject.exe
    cp subject.exe ran.exe
    build_with_pdb -DVARIANT=2
    view a.pmc --hot work && names_nothing subject.exe "was rebuilt"
    mv ran.exe subject.exe
    view a.pmc --hot work && names_nothing subject.exe "that build's PDB"
    PMCVIEW=("$OUT/plain/pmcview")
    view a.pmc --hot work && names_nothing subject.exe "run pmcview on Windows"
}

test_a_mingw_build_is_read_by_its_tools() {
    local name="größe & %PATH% ^.exe"
    with_tools addr2line objdump
    build_with_mingw "$name" && places "$name"
    forge_samples "$name" "C:\\elsewhere\\$name"
    view a.pmc --hot work
    same "$(first_line)" "75.0% 3 private_work $name"
    has out "inner_helper, inlined in private_work" && has out 0x3039
}

test_no_tool_is_taken_from_the_current_folder() {
    cp "$OUT/modelled_tool.exe" objdump.exe
    build_with_mingw subject.exe && places subject.exe && forge_samples subject.exe
    view a.pmc --hot work && has out "put objdump or llvm-objdump on the PATH"
}

test_linux_reads_a_mingw_build_too() {
    PMCVIEW=("$OUT/checked/pmcview")
    build_with_mingw subject.exe -Wl,--build-id && places subject.exe && forge_samples subject.exe 'C:\game\subject.exe'
    view a.pmc --hot work && names_both subject.exe && has out 0x3039
    build_with_mingw subject.exe -Wl,--no-insert-timestamp && places subject.exe && forge_samples subject.exe
    view a.pmc --hot work && names_nothing subject.exe "has no build id"
}

test_wildcards_are_expanded() {
    mkdir runs
    forge runs/a.pmc <<<"result first"
    forge runs/b.pmc <<<"result second"
    same "$(csv_column label 'runs\*.pmc')" "first second"
    refuses 'cannot read runs\*.none' 'runs\*.none'
}

# Stripping changes a PE file's time stamp and size, and leaves its CodeView record.
test_a_stripped_mingw_build_is_named_from_its_full_copy() {
    mkdir kept && with_tools addr2line objdump
    build_with_mingw kept/full.exe -Wl,--build-id && places kept/full.exe
    must x86_64-w64-mingw32-strip kept/full.exe -o subject.exe && forge_samples subject.exe
    view a.pmc --hot work && names_nothing subject.exe "its full copy"
    view a.pmc --hot work --binaries kept && names_both subject.exe
}

test_functions_that_were_folded_are_all_named_from_a_pdb() {
    printf 'volatile int sink;\nvoid ran(void) { sink = 12345; }\nvoid never_ran(void) { sink = 12345; }\n' >folded.c
    must clang --target=x86_64-pc-windows-msvc -O1 -g -gcodeview -ffunction-sections -c folded.c -o folded.obj
    must lld-link /dll /noentry /debug /opt:noref,icf folded.obj /out:folded.dll
    forge a.pmc <<<"module $PWD/folded.dll $(build_id folded.dll)"$'\nsample 1 1 0x1000\nresult work wall=10'
    view a.pmc --hot work && same "$(first_line)" "100.0% 1 never_ran or ran folded.dll"
}

# Windows's own PDBs have only public symbols, which have no size.
test_a_drivers_public_name_reaches_only_to_the_end_of_its_function() {
    must clang --target=x86_64-pc-windows-msvc -O0 -c "$SUITE/subject.c" -o subject.obj
    must lld-link /debug:symtab /entry:main /subsystem:native /out:listed.sys subject.obj
    must lld-link /debug /entry:main /subsystem:native /out:gpu.sys subject.obj
    places listed.sys
    forge a.pmc < <(printf 'kernel \\??\\Z:%s\\gpu.sys %.16s\n' "${PWD//\//\\}" "$(build_id gpu.sys)" &&
        printf 'sample 1 1 %d\n' $((PUBLIC + 1)) $((PUBLIC + 1)) "$INLINED" && echo result work wall=10)
    view a.pmc --hot work
    same "$(first_line)" "66.7% 2 plugin_work gpu.sys"
    has out "plugin_work+0x1" && matches out '33.3% .* \(unnamed code\)' && has out _NT_SYMBOL_PATH
}
