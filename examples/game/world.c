/* The game's systems: crowds that follow routes through a maze, bump into each other, and are drawn and heard. */
#include "../support/os.h"
#include "world.h"

#include <string.h>

enum { SIDE = 32, TILES = SIDE * SIDE, MAX_ENTITIES = 512, MAX_PAIRS = 2048, MAX_PARTICLES = 4096, BONES = 8 };
enum { UNREACHED = 0xFFFF, TERRAIN_BYTES = 6 << 20, AUDIO_SAMPLES = 800, VOICES = 24 };

typedef struct body {
    float x, y, vx, vy;
} body;

struct zone {
    uint32_t index, random, usual_count, count, pair_count, particle_count, draw_count;
    uint8_t wall[TILES];
    uint16_t distance[TILES]; /* in steps, to where the crowd is going */
    body entities[MAX_ENTITIES], particles[MAX_PARTICLES];
    float pose[MAX_ENTITIES][BONES];
    uint16_t pairs[MAX_PAIRS][2];
    uint32_t draws[MAX_ENTITIES]; /* 16-bit sort keys: material, then depth */
};

static zone zones[ZONES];
static uint32_t draws[ZONES * MAX_ENTITIES], draw_count, checksum;
static const int neighbours[4] = {-1, 1, -SIDE, SIDE};

static uint32_t next_random(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 8;
}

static float random_between(zone *z, float low, float high) {
    return low + (high - low) * (float)next_random(&z->random) / (float)(1 << 24);
}

static int tile_of(const body *b) { return (int)b->y * SIDE + (int)b->x; }

void world_create(void) {
    for (uint32_t i = 0; i < ZONES; i++) {
        zone *z = &zones[i];
        z->index = i;
        z->random = i * 2654435761u + 1;
        z->usual_count = 40 + next_random(&z->random) % (i % 8 ? 120 : 320); /* one zone in eight is a town */
        for (int tile = 0; tile < TILES; tile++) {
            int x = tile % SIDE, y = tile / SIDE, edge = x == 0 || y == 0 || x == SIDE - 1 || y == SIDE - 1;
            z->wall[tile] = edge || next_random(&z->random) % 8 == 0;
        }
        while (z->count < z->usual_count) zone_spawn(z, 0);
        zone_find_route(z);
    }
}

zone *world_zone(int index) { return &zones[index]; }

uint32_t zone_spawn(zone *z, uint32_t frame) {
    uint32_t hour = (frame / 4 + z->index * 11) % 160, wanted = z->usual_count + (hour < 80 ? hour : 160 - hour);
    if (z->count > wanted) z->count--;
    if (z->count < wanted) {
        body born = {0, 0, 0, 0};
        born.x = random_between(z, 1, SIDE - 1);
        born.y = random_between(z, 1, SIDE - 1);
        if (!z->wall[tile_of(&born)]) z->entities[z->count++] = born;
    }
    return z->count;
}

uint32_t zone_steer(zone *z) {
    for (body *b = z->entities; b < z->entities + z->count; b++) {
        int tile = tile_of(b), best = 0;
        for (int n = 0; n < 4; n++)
            if (z->distance[tile + neighbours[n]] < z->distance[tile + best]) best = neighbours[n];
        b->vx += 0.004f * (float)((best == 1) - (best == -1)) + random_between(z, -0.02f, 0.02f);
        b->vy += 0.004f * (float)((best == SIDE) - (best == -SIDE)) + random_between(z, -0.02f, 0.02f);
    }
    return z->count;
}

int zone_needs_route(const zone *z, uint32_t frame) { return (frame + z->index * 7) % 24 == 0; }

/* Breadth first, from a new goal. */
uint32_t zone_find_route(zone *z) {
    int queue[TILES];
    uint32_t reached = 1;
    do queue[0] = (int)(next_random(&z->random) % TILES);
    while (z->wall[queue[0]]);
    memset(z->distance, 0xFF, sizeof z->distance);
    z->distance[queue[0]] = 0;
    for (uint32_t i = 0; i < reached; i++) {
        for (int n = 0; n < 4; n++) {
            int tile = queue[i] + neighbours[n];
            if (z->wall[tile] || z->distance[tile] != UNREACHED) continue;
            z->distance[tile] = (uint16_t)(z->distance[queue[i]] + 1);
            queue[reached++] = tile;
        }
    }
    return reached;
}

static float damped(float speed) { return speed > 0.5f ? 0.5f : speed < -0.5f ? -0.5f : speed * 0.95f; }

/* Nobody moves a whole tile in a step, so the walls at the edge keep everybody in. */
uint32_t zone_integrate(zone *z) {
    for (body *b = z->entities; b < z->entities + z->count; b++) {
        b->vx = damped(b->vx);
        b->vy = damped(b->vy);
        body moved = *b;
        moved.x += b->vx;
        moved.y += b->vy;
        if (z->wall[tile_of(&moved)]) {
            b->vx = -b->vx;
            b->vy = -b->vy;
        } else {
            *b = moved;
        }
    }
    return z->count;
}

/* Pairs up the entities that share a tile. */
uint32_t zone_find_pairs(zone *z) {
    uint16_t last_in_tile[TILES], previous[MAX_ENTITIES];
    memset(last_in_tile, 0xFF, sizeof last_in_tile);
    z->pair_count = 0;
    for (uint32_t i = 0; i < z->count; i++) {
        int tile = tile_of(&z->entities[i]);
        previous[i] = last_in_tile[tile];
        last_in_tile[tile] = (uint16_t)i;
        for (uint16_t other = previous[i]; other < i && z->pair_count < MAX_PAIRS; other = previous[other]) {
            z->pairs[z->pair_count][0] = (uint16_t)i;
            z->pairs[z->pair_count++][1] = other;
        }
    }
    return z->count;
}

uint32_t zone_resolve_pairs(zone *z) {
    for (uint32_t i = 0; i < z->pair_count; i++) {
        body *a = &z->entities[z->pairs[i][0]], *b = &z->entities[z->pairs[i][1]];
        float dx = a->x - b->x, dy = a->y - b->y, squared = dx * dx + dy * dy;
        if (squared > 0.4f) continue;
        float push = 0.01f / (squared + 0.05f);
        a->vx += dx * push;
        a->vy += dy * push;
        b->vx -= dx * push;
        b->vy -= dy * push;
    }
    return z->pair_count;
}

/* Each bone eases towards a bend that depends on its parent's. */
uint32_t zone_animate(zone *z) {
    for (uint32_t i = 0; i < z->count; i++) {
        float parent = z->entities[i].vx + z->entities[i].vy;
        for (int bone = 0; bone < BONES; bone++) {
            float target = 0.1f + parent - parent * parent * parent / 6;
            z->pose[i][bone] += 0.25f * (target - z->pose[i][bone]);
            parent = z->pose[i][bone];
        }
    }
    return z->count;
}

/* A fountain, and now and then an explosion. */
uint32_t zone_move_particles(zone *z, uint32_t frame) {
    uint32_t emitted = (frame + z->index * 53) % 700 == 350 ? 3000 : 2 + z->index % 5;
    for (; emitted && z->particle_count < MAX_PARTICLES; emitted--) {
        body *p = &z->particles[z->particle_count++];
        p->x = p->y = 0;
        p->vx = random_between(z, -1, 1);
        p->vy = random_between(z, 0.5f, 2);
    }
    uint32_t moved = z->particle_count, kept = 0;
    for (uint32_t i = 0; i < moved; i++) {
        body p = z->particles[i];
        p.vy -= 0.03f;
        p.x += p.vx;
        p.y += p.vy;
        if (p.y > 0) z->particles[kept++] = p;
    }
    z->particle_count = kept;
    return moved;
}

uint32_t zone_cull(zone *z, uint32_t frame) {
    uint32_t sweep = frame % 400;
    float camera = (float)(sweep < 200 ? sweep : 400 - sweep) * (float)SIDE / 200;
    z->draw_count = 0;
    for (uint32_t i = 0; i < z->count; i++) {
        float aside = z->entities[i].x - camera, depth = z->entities[i].y + z->pose[i][BONES - 1];
        if (aside * aside < depth * depth / 2) z->draws[z->draw_count++] = i % 61 << 8 | ((uint32_t)(depth * 7) & 255);
    }
    return z->count;
}

int world_needs_terrain(uint32_t frame) { return frame % 173 == 60; }

uint32_t world_load_terrain(void) {
    uint8_t *heights = os_map(TERRAIN_BYTES);
    uint32_t packed = checksum, runs = 0;
    for (size_t at = 0; at + 64 <= TERRAIN_BYTES; runs++) {
        uint32_t code = next_random(&packed), length = 1 + code % 64;
        memset(heights + at, (int)(code >> 16), length);
        at += length;
    }
    for (size_t at = 0; at < TERRAIN_BYTES; at += 1024) checksum = checksum * 31 + heights[at];
    os_unmap(heights, TERRAIN_BYTES);
    return runs;
}

static void sort_by_byte(const uint32_t *from, uint32_t *to, int shift) {
    uint32_t starts[257] = {0};
    for (uint32_t i = 0; i < draw_count; i++) starts[(from[i] >> shift & 255) + 1]++;
    for (int i = 1; i < 256; i++) starts[i] += starts[i - 1];
    for (uint32_t i = 0; i < draw_count; i++) to[starts[from[i] >> shift & 255]++] = from[i];
}

uint32_t world_sort_draws(void) {
    static uint32_t by_depth[ZONES * MAX_ENTITIES];
    draw_count = 0;
    for (const zone *z = zones; z < zones + ZONES; z++) {
        memcpy(draws + draw_count, z->draws, z->draw_count * sizeof *draws);
        draw_count += z->draw_count;
    }
    sort_by_byte(draws, by_depth, 0);
    sort_by_byte(by_depth, draws, 8);
    return draw_count;
}

uint32_t world_submit_draws(void) {
    for (uint32_t i = 0; i < draw_count; i++) {
        if (i && draws[i] >> 8 != draws[i - 1] >> 8) checksum ^= checksum >> 13; /* a change of material */
        checksum = checksum * 31 + draws[i];
    }
    return draw_count;
}

uint32_t world_mix_audio(void) {
    static uint32_t phases[VOICES];
    uint32_t mix[AUDIO_SAMPLES] = {0};
    for (int voice = 0; voice < VOICES; voice++)
        for (int i = 0; i < AUDIO_SAMPLES; i++) mix[i] += (phases[voice] += zones[voice].count << 18) >> 22;
    for (int i = 0; i < AUDIO_SAMPLES; i++) checksum = checksum * 31 + mix[i];
    return VOICES;
}

uint32_t world_checksum(void) { return checksum; }
