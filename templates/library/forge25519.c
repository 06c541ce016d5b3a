/* The C library: chooses a variant for this CPU, and calls it. */
#include <stdatomic.h>
#include <stddef.h>

#include <forge25519.h>
#include <text.h>
#if defined(__aarch64__)
#include <arm_dispatch.h>
#else
#include <x86_dispatch.h>
#endif

typedef void x25519_routine(uint8_t result[32], const uint8_t scalar[32], const uint8_t point[32]);

struct variant {
    x25519_routine *x25519;
    const char *model, *engine;
    struct audience audience;
};

/* Defines `variants`. */
#include <variants.h>

/* Points into constant data, so relaxed ordering is enough. */
static const struct variant *_Atomic chosen;

/* The first of the variants that suit this CPU best, among those called `name` if that is not NULL. */
static const struct variant *best_variant(const char *name) {
    const processor cpu = this_processor();
    const struct variant *best = NULL;
    int best_score = 0;
    for (const struct variant *v = variants; v < variants + sizeof variants / sizeof *variants; v++) {
        if (name && !same_text(name, v->model) && !same_text(name, v->engine)) continue;
        const int score = suitability(&v->audience, &cpu);
        if (score > best_score) best = v, best_score = score;
    }
    return best;
}

__attribute__((cold, noinline)) static const struct variant *choose_for_first_call(void) {
    const struct variant *earlier = NULL, *best = best_variant(NULL);
    /* A choice that another thread forced in the meantime stands. */
    return atomic_compare_exchange_strong(&chosen, &earlier, best) ? best : earlier;
}

static inline const struct variant *current(void) {
    const struct variant *variant = atomic_load_explicit(&chosen, memory_order_relaxed);
    return variant ? variant : choose_for_first_call();
}

/* The attribute keeps words of the shared secret from staying behind in registers. */
__attribute__((zero_call_used_regs("used-gpr")))
int forge25519_x25519(uint8_t shared[32], const uint8_t secret[32], const uint8_t peer[32]) {
    current()->x25519(shared, secret, peer);
    uint64_t words[4];
    __builtin_memcpy(words, shared, sizeof words);
    uint64_t any_bit = words[0] | words[1] | words[2] | words[3];
    /* Opaque to the compiler, which could otherwise test one word at a time and branch. */
    __asm__("" : "+r"(any_bit));
    return any_bit != 0;
}

const char *forge25519_model(void) { return current()->model; }

const char *forge25519_engine(void) { return current()->engine; }

int forge25519_force(const char *name) {
    const struct variant *variant = best_variant(name);
    if (variant) atomic_store_explicit(&chosen, variant, memory_order_relaxed);
    return variant != NULL;
}
