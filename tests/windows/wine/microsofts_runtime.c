/* What an object from clang-cl needs of Microsoft's C library, for linking it with MinGW's. */

int _fltused;

__asm__(".text\n.globl __chkstk\n__chkstk: jmp ___chkstk_ms"); /* the same stack probe, under another name */
