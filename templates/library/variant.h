/* One model's proved kernels with one SHA-512, and the variant that is in use. */
#pragma once
#include <stdatomic.h>

#include <sha512.h>
#include <wipe.h>
#if defined(__aarch64__)
#include <arm_dispatch.h>
#else
#include <x86_dispatch.h>
#endif

#pragma GCC visibility push(hidden)

typedef uint64_t row[8]; /* one word of each of eight items */

/* Numbers are four little-endian words at any address, and an affine point is x, then y.
 * Each member has the name of its kernel; gen/variants.py lists them. */
struct variant {
    void (*curve25519_x25519)(void *result, const void *scalar, const void *point);
    void (*curve25519_x25519base)(void *result, const void *scalar);
    void (*edwards25519_scalarmulbase)(uint64_t result[8], const void *scalar);
    void (*edwards25519_scalarmuldouble)(uint64_t result[8], const void *a, const uint64_t A[8], const void *s);
    void (*edwards25519_scalarmultriple)(uint64_t result[12], const void *a, const uint64_t A[8], const void *r,
                                         const uint64_t R[8], const void *s);
    uint64_t (*edwards25519_decode_pair)(uint64_t points[16], const uint8_t encodings[64]);
    void (*edwards25519_encode)(uint8_t encoding[32], const uint64_t point[8]);
    void (*bignum_mod_n25519)(void *z, uint64_t words, const void *x);
    void (*bignum_madd_n25519)(void *z, const void *x, const void *y, const void *c);
    void (*bignum_neg_p25519)(void *z, const void *x);

    /* For batches, and NULL without AVX-512 IFMA. */
    void (*curve25519_x25519_x8)(row fraction[8], const row scalar[4], const row point[4]);
    void (*curve25519_x25519base_x8)(row fraction[8], const row scalar[4]);
    void (*edwards25519_scalarmulbase_x8)(row result[12], const row scalar[4]);
    void (*edwards25519_scalarmultriple_x8)(row result[12], const row a[4], const row A[8], const row r[4],
                                            const row R[8], const row s[4]);
    void (*edwards25519_decode_pair_x8)(row points_and_failure[17], const row encodings[8]);
    void (*bignum_mul_p25519_x8)(row z[4], const row x[4], const row y[4]);
    void (*bignum_inv16_p25519)(void *z, const void *x);

    sha512_compress *compress;
    wipe_routine *wipe;
    size_t signing_stack; /* the largest frame among the kernels that signing calls */

    const char *model, *engine, *hash;
    struct audience audience;
};

/* Points into constant data, so relaxed ordering is enough. */
extern const struct variant *_Atomic forge25519_chosen;
__attribute__((cold)) const struct variant *forge25519_choose_for_first_call(void);

/* A call reads this once, since another thread may force a change at any moment. */
INLINE const struct variant *current(void) {
    const struct variant *variant = atomic_load_explicit(&forge25519_chosen, memory_order_relaxed);
    return variant ? variant : forge25519_choose_for_first_call();
}

#pragma GCC visibility pop
