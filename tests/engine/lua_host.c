/* Lua, measured through its call hook: each call is a bracket. It prints how many it opened.

       lua_host CAPTURE careful|careless SCRIPT ARGUMENT...

   An error jumps past the returns of the calls that it leaves. A careful hook pops those when the error is caught, and
   a careless one never ends them. */
#include "pmctrace.h"

#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LEVELS = 1000 };

static pmctrace_bracket brackets[MAX_LEVELS]; /* the careless hook's, by level */
static int pushed;
static long opened;

static int level_of(lua_State *lua) {
    lua_Debug unused;
    int level = 0;
    while (level + 1 < MAX_LEVELS && lua_getstack(lua, level + 1, &unused)) level++;
    return level;
}

/* Lua may free a name once its function is gone, which is safe: the recorder copies it. */
static const char *open_label(lua_State *lua, lua_Debug *call) {
    opened++;
    lua_getinfo(lua, "n", call);
    return call->name ? call->name : "(anonymous)";
}

static void careful_hook(lua_State *lua, lua_Debug *call) {
    if (call->event == LUA_HOOKCALL) pmctrace_push(open_label(lua, call)), pushed++;
    if (call->event == LUA_HOOKRET)
        for (int level = level_of(lua); pushed > level; pushed--) pmctrace_pop();
}

static void careless_hook(lua_State *lua, lua_Debug *call) {
    pmctrace_bracket *bracket = &brackets[level_of(lua)];
    if (call->event == LUA_HOOKCALL) *bracket = pmctrace_begin(pmctrace_default(), open_label(lua, call));
    if (call->event == LUA_HOOKRET) pmctrace_end(pmctrace_default(), *bracket);
}

static int report(const char *problem) {
    fprintf(stderr, "%s\n", problem);
    return 1;
}

int main(int argc, char **argv) {
    pmctrace_error error;
    if (argc < 4) return report("usage: lua_host CAPTURE careful|careless SCRIPT ARGUMENT...");
    pmctrace *tracer = pmctrace_record(NULL, argv[1], &error);
    if (!tracer) return report(error.message);
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    if (luaL_loadfile(lua, argv[3]) != LUA_OK) return report(lua_tostring(lua, -1));
    for (int i = 4; i < argc; i++) lua_pushstring(lua, argv[i]);
    lua_sethook(lua, strcmp(argv[2], "careful") ? careless_hook : careful_hook, LUA_MASKCALL | LUA_MASKRET, 0);
    if (lua_pcall(lua, argc - 4, 0, 0) != LUA_OK) return report(lua_tostring(lua, -1));
    lua_close(lua);
    printf("%ld\n", opened);
    return pmctrace_finish(tracer, &error) == PMCTRACE_OK ? 0 : report(error.message);
}
