/* The game's systems: work for main.c to measure. They know nothing of pmctrace, and each returns how many things
   it handled. Every run does the same work. */
#ifndef WORLD_H
#define WORLD_H

#include <stdint.h>

enum { ZONES = 32 };

typedef struct zone zone; /* a piece of the map; threads may update different zones at once */

void world_create(void);
zone *world_zone(int index);

uint32_t zone_spawn(zone *z, uint32_t frame); /* the zone's population afterwards */
uint32_t zone_steer(zone *z);
int zone_needs_route(const zone *z, uint32_t frame);
uint32_t zone_find_route(zone *z);
uint32_t zone_integrate(zone *z);
uint32_t zone_find_pairs(zone *z);
uint32_t zone_resolve_pairs(zone *z);
uint32_t zone_animate(zone *z);
uint32_t zone_move_particles(zone *z, uint32_t frame);
uint32_t zone_cull(zone *z, uint32_t frame);

int world_needs_terrain(uint32_t frame);
uint32_t world_load_terrain(void); /* the spike: it unpacks megabytes into fresh memory */
uint32_t world_sort_draws(void);
uint32_t world_submit_draws(void);
uint32_t world_mix_audio(void);
uint32_t world_checksum(void); /* of all that was drawn and heard */

#endif /* WORLD_H */
