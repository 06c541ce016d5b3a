/* How well a variant suits an Arm core. */
#pragma once
#include <stdbool.h>

#include <arm_cpu.h>

enum { ANY_PART = 0x1000 }; /* part numbers have 12 bits */

struct audience {
    const struct core {
        uint32_t implementer, part;
    } *cores; /* up to one with implementer 0 */
    bool is_default;
    unsigned long features;
};

typedef struct arm_cpu processor;
static inline processor this_processor(void) { return arm_detect(); }

/* 0 if it cannot run. A model that lists the core, then one that lists its maker, then the default, then any. */
static inline int suitability(const struct audience *audience, const processor *cpu) {
    if (audience->features & ~getauxval(HARDWARE_CAPABILITIES)) return 0;
    int score = audience->is_default ? 2 : 1;
    for (const struct core *core = audience->cores; core->implementer; core++) {
        if (core->implementer != cpu->implementer) continue;
        if (core->part == cpu->part) return 4;
        if (core->part == ANY_PART) score = 3;
    }
    return score;
}
