/* How well a variant suits an x86 CPU. */
#pragma once
#include <text.h>
#include <x86_cpu.h>

struct audience {
    uint32_t features;
    int engine_speed;   /* from 1, the slowest */
    const char *vendor; /* "" if the model was written for no vendor in particular */
};

typedef struct x86_cpu processor;
static inline processor this_processor(void) { return x86_detect(); }

/* 0 if it cannot run. The engine counts for more than the vendor. */
static inline int suitability(const struct audience *audience, const processor *cpu) {
    if (audience->features & ~cpu->features) return 0;
    char vendor[sizeof cpu->vendor + 1] = {0};
    __builtin_memcpy(vendor, cpu->vendor.text, sizeof cpu->vendor);
    return 2 * audience->engine_speed + same_text(audience->vendor, vendor);
}
