/* Functions that reach leaf by one tail call, by two in a row, or either way. Nothing here is run. */
#define BEGIN(name) .balign 16; .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

#if defined(__aarch64__)
#define CALL bl
#define JUMP b
#define FRAME stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8; mov x29, sp
#else
#define CALL call
#define JUMP jmp
#if defined(__x86_64__)
#define FRAME push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp; .cfi_def_cfa_register %rbp
#else
#define FRAME push %ebp; .cfi_def_cfa_offset 8; .cfi_offset %ebp, -8; mov %esp, %ebp; .cfi_def_cfa_register %ebp
#endif
#endif

.text
BEGIN(main)
                FRAME
                CALL once
after_once:     CALL twice
after_twice:    CALL either
after_either:   nop
END(main)

BEGIN(twice)
                JUMP once
END(twice)

BEGIN(either)
                JUMP leaf
                .fill 256
                JUMP twice
END(either)

BEGIN(once)
                JUMP leaf
END(once)

BEGIN(leaf)
                FRAME
in_leaf:        nop
END(leaf)
