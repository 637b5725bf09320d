/* The events of each kind of x86 core under their vendor's names, and how much of each one made-up piece of work gives.
   sets.c holds the library to these codes, and oracles.c holds the codes against libpfm4 and perf. */
#ifndef CORES_H
#define CORES_H

#include <stdint.h>

enum { PIECE_CYCLES = 1000, LOADS = 500, MISSED_L1 = 100, MISSED_L2 = 30, MISSED_LAST = 7 };

typedef struct core_event {
    uint64_t code, rate;
    const char *names; /* "event.mask", with more masks if it is their sum; then libpfm4's, where that differs */
} core_event;

typedef struct core {
    uint64_t slots[6]; /* of one piece: all, retiring, bad speculation, front end, back end, and the SMT sibling's */
    core_event events[14];
} core;

#define P_CORE_LOADS                                                                                                   \
    {0x81d0, LOADS, "mem_inst_retired.all_loads"}, {0x08d1, MISSED_L1, "mem_load_retired.l1_miss"},                    \
        {0x10d1, MISSED_L2, "mem_load_retired.l2_miss"}, {                                                             \
        0x20d1, MISSED_LAST, "mem_load_retired.l3_miss"                                                                \
    }
#define E_CORE_LOADS(last_code, last_name)                                                                             \
    {0x81d0, LOADS, "mem_uops_retired.all_loads"}, {0x40d1, MISSED_L1, "mem_load_uops_retired.l1_miss"},               \
        {0x80d1, MISSED_L2, "mem_load_uops_retired.l2_miss"}, {                                                        \
        last_code, MISSED_LAST, last_name                                                                              \
    }

static const core skylake = {{4000, 1200, 400, 600, 1800},
                             {{0x019c, 600, "idq_uops_not_delivered.core"},
                              {0x02c2, 1200, "uops_retired.retire_slots"},
                              {0x010e, 1500, "uops_issued.any"},
                              {0x010d, 25, "int_misc.recovery_cycles"},
                              P_CORE_LOADS}};

/* The sibling thread has taken some of these cores' slots, so that a formula from cycles would show. */
static const core ice_lake = {{4000, 1200, 400, 600, 1800},
                              {{0x01a4, 4000, "topdown.slots_p"},
                               {0x019c, 650, "idq_uops_not_delivered.core"},
                               {0x100d, 50, "int_misc.uop_dropping"},
                               {0x02a4, 1750, "topdown.backend_bound_slots"},
                               {0x104010d, 10, "int_misc.clears_count"},
                               {0x02c2, 1200, "uops_retired.slots"},
                               P_CORE_LOADS}};

static const core golden_cove = {{5000, 1500, 500, 750, 2250},
                                 {{0x01a4, 5000, "topdown.slots_p"},
                                  {0x019c, 810, "idq_uops_not_delivered.core"},
                                  {0x10ad, 60, "int_misc.uop_dropping"},
                                  {0x02a4, 2250, "topdown.backend_bound_slots"},
                                  {0x02c2, 1500, "uops_retired.slots"},
                                  P_CORE_LOADS}};

static const core lion_cove = {{8000, 2400, 800, 1200, 3600},
                               {{0x01a4, 8000, "topdown.slots_p"},
                                {0x019c, 1200, "idq_bubbles.core"},
                                {0x02a4, 3600, "topdown.backend_bound_slots"},
                                {0x02c2, 2400, "uops_retired.slots"},
                                P_CORE_LOADS}};

static const core gracemont = {{5000, 3000, 500, 400, 1100},
                               {{0x0071, 400, "topdown_fe_bound.all"},
                                {0x0074, 1100, "topdown_be_bound.all"},
                                {0x00c2, 3000, "topdown_retiring.all"},
                                {0x81d0, LOADS, "mem_uops_retired.all_loads"},
                                {0x08d1, MISSED_L1, "mem_load_uops_retired.l1_miss"},
                                {0x10d1, MISSED_L2, "mem_load_uops_retired.l2_miss"},
                                {0x80d1, MISSED_LAST, "mem_load_uops_retired.dram_hit"}}};

static const core crestmont = {{6000, 3600, 600, 480, 1320},
                               {{0x0071, 480, "topdown_fe_bound.all"},
                                {0x0074, 1320, "topdown_be_bound.all"},
                                {0x0072, 3600, "topdown_retiring.all"},
                                {0x0073, 600, "topdown_bad_speculation.all"},
                                E_CORE_LOADS(0x02d4, "mem_load_uops_misc_retired.local_dram")}};

#define SKYMONT_SLOTS 8000, 4800, 800, 640, 1760
#define SKYMONT_TOPDOWN                                                                                                \
    {0x019c, 640, "topdown_fe_bound.all"}, {0x02a4, 1760, "topdown_be_bound.all"},                                     \
        {0x02c2, 4800, "topdown_retiring.all"}, {                                                                      \
        0x0073, 800, "topdown_bad_speculation.all"                                                                     \
    }
static const core skymont = {{SKYMONT_SLOTS},
                             {SKYMONT_TOPDOWN, E_CORE_LOADS(0x02d4, "mem_load_uops_misc_retired.local_dram")}};
static const core lunar_skymont = {{SKYMONT_SLOTS},
                                   {SKYMONT_TOPDOWN, E_CORE_LOADS(0x01d3, "mem_load_uops_l3_miss_retired.local_dram")}};
static const core darkmont = {{SKYMONT_SLOTS},
                              {SKYMONT_TOPDOWN, E_CORE_LOADS(0xffd3, "mem_load_uops_l3_miss_retired.all")}};

#define ZEN2_FILLS(masks) "ls_refills_from_sys" masks " data_cache_refills_from_system" masks
#define ZEN2_DRAM ".ls_mabresp_lcl_dram.ls_mabresp_rmt_dram"
#define ZEN2_PAST_L2 ZEN2_DRAM ".ls_mabresp_lcl_cache.ls_mabresp_rmt_cache"
static const core zen2 = {{0},
                          {{0x0529, LOADS, "ls_dispatch.ld_dispatch.ld_st_dispatch"},
                           {0x5b43, MISSED_L1, "ls_refills_from_sys" ZEN2_PAST_L2 ".ls_mabresp_lcl_l2"},
                           {0x5a43, MISSED_L2, ZEN2_FILLS(ZEN2_PAST_L2)},
                           {0x4843, MISSED_LAST, ZEN2_FILLS(ZEN2_DRAM)}}};

#define ZEN3_DRAM "ls_dmnd_fills_from_sys.mem_io_local.mem_io_remote"
#define ZEN3_PAST_L2 ZEN3_DRAM ".int_cache.ext_cache_local.ext_cache_remote"
static const core zen3 = {{0},
                          {{0x0529, LOADS, "ls_dispatch.ld_dispatch.ld_st_dispatch"},
                           {0x5f43, MISSED_L1, ZEN3_PAST_L2 ".lcl_l2"},
                           {0x5e43, MISSED_L2, ZEN3_PAST_L2},
                           {0x4843, MISSED_LAST, ZEN3_DRAM}}};

#define ZEN4_DRAM "demand_data_cache_fills_from_system.dram_io_near.dram_io_far"
#define ZEN4_PAST_L2 ZEN4_DRAM ".local_ccx.near_cache_near_far.far_cache_near_far.alt_mem_near_far"
#define ZEN4_EVENTS(slots, all_fills)                                                                                  \
    {0x1000001a0, (slots)*15 / 100, "dispatch_stalls_1.fe_no_ops"},                                                    \
        {0x100001ea0, (slots)*35 / 100, "dispatch_stalls_1.be_stalls"},                                                \
        {0x1000060a0, (slots)*12 / 100, "dispatch_stalls_1.smt_contention"},                                           \
        {0x00c1, (slots)*30 / 100, "retired_ops"},                                                                     \
        {0x07aa, (slots)*38 / 100, "ops_source_dispatched_from_decoder.decoder.opcache.loop_buffer"},                  \
        {0x0529, LOADS, "ls_dispatch.ld_dispatch.ld_st_dispatch"},                                                     \
        {all_fills, MISSED_L1, "ls_dmnd_fills_from_sys.all"}, {0xde43, MISSED_L2, ZEN4_PAST_L2}, {                     \
        0x4843, MISSED_LAST, ZEN4_DRAM                                                                                 \
    }

static const core zen4 = {{6000, 1800, 480, 900, 2100, 720}, {ZEN4_EVENTS(6000, 0xff43)}};
static const core zen5 = {{8000, 2400, 640, 1200, 2800, 960}, {ZEN4_EVENTS(8000, 0xff43)}};
static const core zen6 = {{8000, 2400, 640, 1200, 2800, 960}, {ZEN4_EVENTS(8000, 0xdf43)}};

#endif
