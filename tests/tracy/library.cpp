/* A shared library with zones. Its global is constructed before any of the program's, TracyClient.cpp's included. */
#include "tracy/Tracy.hpp"

static struct early {
    early() noexcept { ZoneScopedN("library's constructor"); }
} an_early_global;

extern "C" void work_in_library() { ZoneScoped; }
