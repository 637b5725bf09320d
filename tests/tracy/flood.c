/* 20,000 zones with a name each, and a million distinct texts. The zones fit in one ring, so none is lost however
   late the recorder is. */
#include "tracy/TracyC.h"

int main(void) {
    for (int i = 0; i < 20000; i++) {
        TracyCZoneN(zone, "entity", 1);
        TracyCZoneNameF(zone, "entity %d", i);
        TracyCZoneValue(zone, 1);
        for (int j = 0; j < 50; j++) TracyCZoneTextF(zone, "text %d of %d", j, i);
        TracyCZoneEnd(zone);
    }
    TracyCZone(last, 1);
    TracyCZoneNameF(last, "entity %d", 0);
    TracyCZoneEnd(last);
    return 0;
}
