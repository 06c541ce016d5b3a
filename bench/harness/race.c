/* Times bursts of calls for clock.py. Every routine goes through the same loop. */
#include <stddef.h>
#include <stdint.h>

long read(int descriptor, void *buffer, size_t size);

typedef uint64_t arguments[4];

struct lane {
    void (*routine)(uint64_t, uint64_t, uint64_t, uint64_t);
    const arguments *first, *end, *next;
    uint64_t warmup_calls, timed_calls;
};

static inline uint64_t timestamp(void) {
#if defined(__x86_64__)
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
    return ticks;
#endif
}

/* A failed read gives 0, which clock.py reports as a counter that does not count. */
static inline uint64_t now(int counter) {
    if (counter < 0) return timestamp();
    uint64_t count = 0;
    read(counter, &count, sizeof count);
    return count;
}

/* One cycle a link. The addend is a register because some cores fold immediates while renaming. */
void dependent_additions(uint64_t links) {
    uint64_t sum = 0, addend = links;
    for (; links; links -= 64) {
#if defined(__x86_64__)
        __asm__ volatile(".rept 64; add %1, %0; .endr" : "+&r"(sum) : "r"(addend) : "cc");
#elif defined(__aarch64__)
        __asm__ volatile(".rept 64; add %0, %0, %1; .endr" : "+&r"(sum) : "r"(addend));
#endif
    }
}

/* Runs at the full width of the core, so it slows as soon as another hardware thread shares it. */
__attribute__((aligned(64))) void no_operations(uint64_t count) {
    for (; count; count -= 256) __asm__ volatile(".rept 256; nop; .endr");
}

/* For routines with more arguments than a row holds, so that the rest do not pay for longer rows. */
void call_with_six(void (*routine)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t), uint64_t *words) {
    routine(words[0], words[1], words[2], words[3], words[4], words[5]);
}

__attribute__((noinline)) static void call(struct lane *lane, uint64_t calls) {
    const struct lane fixed = *lane;
    const arguments *row = fixed.next;
    while (calls) {
        const uint64_t ahead = (uint64_t)(fixed.end - row), stretch = calls < ahead ? calls : ahead;
        /* Small and within one cache line, since its cost is counted with every call. */
        __attribute__((code_align(64)))
        for (const arguments *stop = row + stretch; row != stop; row++)
            fixed.routine((*row)[0], (*row)[1], (*row)[2], (*row)[3]);
        calls -= stretch;
        if (row == fixed.end) row = fixed.first;
    }
    lane->next = row;
}

/* Writes ticks[lane][round]. Each round starts one lane later, so that no lane always runs first. */
void race(struct lane *lanes, size_t lane_count, size_t rounds, int counter, int64_t *ticks) {
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < lane_count; turn++) {
            const size_t index = (round + turn) % lane_count;
            struct lane *lane = &lanes[index];
            call(lane, lane->warmup_calls);
            const uint64_t start = now(counter);
            call(lane, lane->timed_calls);
            ticks[index * rounds + round] = (int64_t)(now(counter) - start);
        }
    }
}
