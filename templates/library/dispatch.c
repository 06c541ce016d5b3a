/* Chooses a variant for this CPU. */
#include <forge25519.h>
#include <text.h>
#include <variant.h>

/* Defines `variants`. */
#include <variants.h>

const struct variant *_Atomic forge25519_chosen;

static bool is_called(const struct variant *v, const char *name) {
    return same_text(name, v->model) || same_text(name, v->engine) || same_text(name, v->hash);
}

/* The first of the variants that suit this CPU best, among those called `name` if that is not NULL. */
static const struct variant *best_variant(const char *name) {
    const processor cpu = this_processor();
    const struct variant *best = NULL;
    int best_score = 0;
    for (const struct variant *v = variants; v < variants + sizeof variants / sizeof *variants; v++) {
        if (name && !is_called(v, name)) continue;
        const int score = suitability(&v->audience, &cpu);
        if (score > best_score) best = v, best_score = score;
    }
    return best;
}

const struct variant *forge25519_choose_for_first_call(void) {
    const struct variant *earlier = NULL, *best = best_variant(NULL);
    /* A choice that another thread forced in the meantime stands. */
    return atomic_compare_exchange_strong(&forge25519_chosen, &earlier, best) ? best : earlier;
}

const char *forge25519_model(void) { return current()->model; }

const char *forge25519_engine(void) { return current()->engine; }

const char *forge25519_hash(void) { return current()->hash; }

int forge25519_force(const char *name) {
    const struct variant *variant = best_variant(name);
    if (variant) atomic_store_explicit(&forge25519_chosen, variant, memory_order_relaxed);
    return variant != NULL;
}
