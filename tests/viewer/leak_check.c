/* Linked into pmcview with --wrap=exit, so that leaks are looked for only when main returns. An error exits from deep
   inside, with memory in use. Whether a pointer to that is still in a register or on the stack depends on the CPU. */
void real_exit(int status) __asm__("__real_exit");
void wrapped_exit(int status) __asm__("__wrap_exit");
int skips_leak_check(void) __asm__("__lsan_is_turned_off");

static int has_called_exit;

void wrapped_exit(int status) {
    has_called_exit = 1;
    real_exit(status);
}

int skips_leak_check(void) { return has_called_exit; }
