/* Lets a program that knows nothing of the model run over it, as the machine that $MACHINE names. */
#include <stdlib.h>

#include "../model/machines.h"

__attribute__((constructor)) static void boot(void) {
    model_settings machine = machine_named_in(getenv("MACHINE"));
    machine.alone = machine.corruption_at_stop = 1;
    model_reset(&machine);
}
