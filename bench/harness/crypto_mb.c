/* Intel's crypto_mb under the batch signatures of forge25519.h, for n a multiple of 8. */
#include <stddef.h>
#include <stdint.h>

typedef const void *const eight[8];

/* Each returns four bits for each lane, all 0 on success. */
uint32_t mbx_x25519_mb8(eight shared, eight secret, eight peer);
uint32_t mbx_x25519_public_key_mb8(eight pub, eight secret);
uint32_t mbx_ed25519_sign_mb8(eight r, eight s, const void *msg, const uint32_t *len, eight seed, eight pub);
uint32_t mbx_ed25519_verify_mb8(eight r, eight s, const void *msg, const uint32_t *len, eight pub);

#define EIGHT(array, suffix)                                                                     \
    {array[i] suffix,     array[i + 1] suffix, array[i + 2] suffix, array[i + 3] suffix,         \
     array[i + 4] suffix, array[i + 5] suffix, array[i + 6] suffix, array[i + 7] suffix}
#define AT(array, offset) (eight) EIGHT(array, +offset)
#define LENGTHS (uint32_t[8]) EIGHT(len, )

int crypto_mb_x25519_batch(uint8_t (*shared)[32], uint8_t (*secret)[32], uint8_t (*peer)[32], size_t n) {
    uint32_t faults = 0;
    for (size_t i = 0; i < n; i += 8) faults |= mbx_x25519_mb8(AT(shared, 0), AT(secret, 0), AT(peer, 0));
    return !faults;
}

void crypto_mb_x25519_base_batch(uint8_t (*pub)[32], uint8_t (*secret)[32], size_t n) {
    for (size_t i = 0; i < n; i += 8) mbx_x25519_public_key_mb8(AT(pub, 0), AT(secret, 0));
}

void crypto_mb_ed25519_sign_batch(uint8_t (*sig)[64], uint8_t **msg, size_t *len, uint8_t (*key)[64], size_t n) {
    for (size_t i = 0; i < n; i += 8)
        mbx_ed25519_sign_mb8(AT(sig, 0), AT(sig, 32), msg + i, LENGTHS, AT(key, 0), AT(key, 32));
}

int crypto_mb_ed25519_verify_batch(uint8_t *ok, uint8_t **msg, size_t *len, uint8_t (*sig)[64],
                                   uint8_t (*pub)[32], size_t n) {
    uint32_t any_fault = 0;
    for (size_t i = 0; i < n; i += 8) {
        const uint32_t faults = mbx_ed25519_verify_mb8(AT(sig, 0), AT(sig, 32), msg + i, LENGTHS, AT(pub, 0));
        for (int lane = 0; lane < 8; lane++) ok[i + lane] = !(faults >> 4 * lane & 0xf);
        any_fault |= faults;
    }
    return !any_fault;
}
