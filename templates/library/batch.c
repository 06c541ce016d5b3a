/* Batches: each item gets what the single call gives it. */
#include <forge25519.h>

int forge25519_x25519_batch(uint8_t (*shared)[32], const uint8_t (*secret)[32], const uint8_t (*peer)[32],
                            size_t n) {
    int all = 1;
    for (size_t i = 0; i < n; i++) all &= forge25519_x25519(shared[i], secret[i], peer[i]);
    return all;
}

void forge25519_x25519_base_batch(uint8_t (*pub)[32], const uint8_t (*secret)[32], size_t n) {
    for (size_t i = 0; i < n; i++) forge25519_x25519_base(pub[i], secret[i]);
}

void forge25519_ed25519_sign_batch(uint8_t (*sig)[64], const uint8_t *const *msg, const size_t *len,
                                   const uint8_t (*key)[64], size_t n) {
    for (size_t i = 0; i < n; i++) forge25519_ed25519_sign(sig[i], msg[i], len[i], key[i]);
}

int forge25519_ed25519_verify_batch(uint8_t *ok, const uint8_t *const *msg, const size_t *len,
                                    const uint8_t (*sig)[64], const uint8_t (*pub)[32], size_t n) {
    int all = 1;
    for (size_t i = 0; i < n; i++) all &= ok[i] = forge25519_ed25519_verify(msg[i], len[i], sig[i], pub[i]);
    return all;
}
