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
};

typedef struct arm_cpu processor;
static inline processor this_processor(void) { return arm_detect(); }

/* A model that lists the core, then one that lists its maker, then the default one, then any. */
static inline int suitability(const struct audience *audience, const processor *cpu) {
    int score = audience->is_default ? 2 : 1;
    for (const struct core *core = audience->cores; core->implementer; core++) {
        if (core->implementer != cpu->implementer) continue;
        if (core->part == cpu->part) return 4;
        if (core->part == ANY_PART) score = 3;
    }
    return score;
}
