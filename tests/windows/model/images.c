/* The kernel's modules, and the Image events that tell a session of them. */
#include "kernel.h"

enum { OP_PRESENT = 3, OP_LOADED = 10, MAX_DRIVERS = 64 };

typedef struct image {
    uint64_t base, size;
    char path[128];
} image;

static image drivers[MAX_DRIVERS];
static size_t driver_count;

void images_boot(void) {
    drivers[0] = (image){MODEL_KERNEL_BASE, 0x5E9000, "\\SystemRoot\\system32\\ntoskrnl.exe"};
    driver_count = 1;
}

static void log_image(const image *loaded, uint32_t process_id, uint8_t opcode) {
    static const GUID image_guid = {0x2cb15d1d, 0x5fc1, 0x11d2, {0xab, 0xe1, 0x00, 0xa0, 0xc9, 0x11, 0xf5, 0x18}};
    const uint32_t words[3] = {process_id, 0xC4EC, MODEL_IMAGE_TIME_STAMP};
    size_t width = kernel.settings.small_kernel ? 4 : 8, size = 3 * width + 32;
    uint8_t payload[3 * 8 + 32 + 2 * sizeof loaded->path] = {0};
    if (!scheduler_logs(FLAG_IMAGES)) return;
    memcpy(payload, &loaded->base, width);
    memcpy(payload + width, &loaded->size, width);
    memcpy(payload + 2 * width, words, sizeof words);
    for (const char *letter = loaded->path; *letter; letter++, size += 2) payload[size] = (uint8_t)*letter;
    scheduler_log(kernel.settings.scripted_cpus, &image_guid, opcode, payload, (uint16_t)(size + 2));
}

void images_list(void) {
    static const image others = {0x1000, 0x100000, "\\Device\\HarddiskVolume2\\other.exe"};
    log_image(&others, FOREIGN_PROCESS, OP_PRESENT);
    for (size_t i = 0; i < driver_count; i++) log_image(&drivers[i], 0, OP_PRESENT);
}

void model_load_driver(uint64_t base, uint64_t size, const char *path) {
    size_t at = 0;
    kernel_lock();
    while (at < driver_count && drivers[at].base != base) at++;
    if (at == MAX_DRIVERS) abort();
    driver_count += at == driver_count;
    drivers[at] = (image){base, size, ""};
    snprintf(drivers[at].path, sizeof drivers[at].path, "%s", path);
    log_image(&drivers[at], 0, OP_LOADED);
    kernel_unlock();
}
