/* How well a variant suits an x86 CPU. */
#pragma once
#include <text.h>
#include <x86_cpu.h>

enum { ANY_PART = 0x1000 }; /* model numbers have 8 bits */

struct audience {
    uint32_t features;
    int engine_speed;   /* from 1, the slowest */
    const char *vendor; /* "" if the model was written for no vendor in particular */
    const struct core {
        uint32_t family, model;
    } *cores; /* up to one with family 0 */
};

typedef struct x86_cpu processor;
static inline processor this_processor(void) { return x86_detect(); }

/* Whether the list has the CPU with this signature (Intel SDM vol. 2, CPUID leaf 1), or has none. */
static inline bool is_for(const struct core *cores, uint32_t signature) {
    const uint32_t base = signature >> 8 & 0xf, family = base + (base == 0xf ? signature >> 20 & 0xff : 0);
    const uint32_t model = (signature >> 4 & 0xf) | (base >= 6 ? signature >> 12 & 0xf0 : 0);
    for (const struct core *core = cores; core->family; core++)
        if (core->family == family && (core->model == model || core->model == ANY_PART)) return true;
    return !cores->family;
}

/* 0 if it cannot run. The engine counts for more than the vendor, and that for more than the core. */
static inline int suitability(const struct audience *audience, const processor *cpu) {
    if (audience->features & ~cpu->features) return 0;
    char vendor[sizeof cpu->vendor + 1] = {0};
    __builtin_memcpy(vendor, cpu->vendor.text, sizeof cpu->vendor);
    const int fit = same_text(audience->vendor, vendor) ? 1 + is_for(audience->cores, cpu->signature) : 0;
    return 3 * audience->engine_speed + fit;
}
