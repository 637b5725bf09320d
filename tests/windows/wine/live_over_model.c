/* Lets a program that knows nothing of the model run over it, as the machine that $MACHINE names. With "busy" in
   the name, other processes preempt its threads. */
#include <stdlib.h>

#include "../model/machines.h"

__attribute__((constructor)) static void boot(void) {
    const char *name = getenv("MACHINE");
    model_settings machine = machine_named_in(name);
    machine.corruption_at_stop = 1;
    if (name && strstr(name, "busy")) machine.late_in = machine.stranger_in = machine.preempt_in = 32;
    else machine.alone = 1;
    model_reset(&machine);
}
