/* Ed25519 keys and signatures (RFC 8032, sections 5.1.5 and 5.1.6). Outputs are written last. */
#include <ed25519.h>
#include <forge25519.h>

/* More than the frames of the C functions from here down, with the red zone and a kernel's saved registers. */
enum { GLUE_STACK = 1536 };

/* The secret scalar, then the prefix. */
INLINE void expand_seed(const struct variant *v, uint64_t expanded[8], const uint8_t seed[32]) {
    forge25519_sha512(v->compress, expanded, &(struct sha512_input){.first = seed});
    clamp(expanded);
}

INLINE void encode_multiple(const struct variant *v, uint8_t encoding[32], const uint64_t scalar[4]) {
    uint64_t point[8];
    v->edwards25519_scalarmulbase(point, scalar);
    v->edwards25519_encode(encoding, point);
}

__attribute__((noinline))
static void make_keypair(const struct variant *v, uint8_t pub[32], uint8_t key[64], const uint8_t seed[32]) {
    uint64_t expanded[8];
    uint8_t pair[64];
    COPY(pair, seed, 32);
    expand_seed(v, expanded, seed);
    encode_multiple(v, pair + 32, expanded);
    COPY(key, pair, 64);
    COPY(pub, pair + 32, 32);
}

__attribute__((noinline))
static void sign(const struct variant *v, uint8_t sig[64], const uint8_t *msg, size_t len, const uint8_t key[64]) {
    uint64_t expanded[8], r[8], k[8];
    uint8_t R[32];
    expand_seed(v, expanded, key);
    forge25519_sha512(v->compress, r, &(struct sha512_input){expanded + 4, NULL, msg, len});
    v->bignum_mod_n25519(r, 8, r);
    encode_multiple(v, R, r);
    forge25519_sha512(v->compress, k, &(struct sha512_input){R, key + 32, msg, len});
    v->bignum_mod_n25519(k, 8, k);
    v->bignum_madd_n25519(sig + 32, k, expanded, r);
    COPY(sig, R, 32);
}

void forge25519_ed25519_keypair(uint8_t pub[32], uint8_t key[64], const uint8_t seed[32]) {
    const struct variant *v = current();
    make_keypair(v, pub, key, seed);
    v->wipe(GLUE_STACK + v->signing_stack);
}

void forge25519_ed25519_sign(uint8_t sig[64], const uint8_t *msg, size_t len, const uint8_t key[64]) {
    const struct variant *v = current();
    sign(v, sig, msg, len, key);
    v->wipe(GLUE_STACK + v->signing_stack);
}
