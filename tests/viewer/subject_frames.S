/* Functions that keep a frame in part, or not at all. At each label kept_*, the frame pointer leads to the function's
   caller, and at each label cut_* it does not. Nothing here is run. */
#define BEGIN(name) .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

#if defined(__x86_64__)
#define FP %rbp
#define SP %rsp
#define WORD 8
#else
#define FP %ebp
#define SP %esp
#define WORD 4
#endif

#ifdef __aarch64__
#define CALL blr x8
#else
#define CALL call *8(SP)
#endif

.text
BEGIN(main)
    .fill 8
    CALL
return_address:
    .fill 8
END(main)

#ifdef __aarch64__
BEGIN(framed)
cut_entry:      stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24
cut_saved:      mov x29, sp
kept_body:      .cfi_remember_state; ldp x29, x30, [sp], 32; .cfi_restore x29; .cfi_restore x30; .cfi_def_cfa_offset 0
cut_return:     ret; .cfi_restore_state
kept_later:     nop
END(framed)
BEGIN(borrower)
                stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8
                mov x29, x0
cut_borrowed:   nop
END(borrower)
#else
BEGIN(framed)
cut_entry:      push FP; .cfi_def_cfa_offset 2 * WORD; .cfi_offset FP, -2 * WORD
cut_saved:      mov SP, FP; .cfi_def_cfa_register FP
kept_body:      .cfi_remember_state; pop FP; .cfi_def_cfa SP, WORD
cut_return:     ret; .cfi_restore_state
                .fill 300, 1, 0x90
kept_later:     pop FP; .cfi_def_cfa SP, WORD
                ret
END(framed)
BEGIN(borrower)
                push FP; .cfi_def_cfa_offset 2 * WORD; .cfi_offset FP, -2 * WORD
                xor FP, FP
cut_borrowed:   nop
END(borrower)
#endif

/* What a signal handler returns to, as no call does. */
BEGIN(trampoline)
    .fill 8
made_up_address:
    .fill 8
END(trampoline)

BEGIN(leaf)
cut_leaf:       ret
END(leaf)
cut_unlisted:   ret
