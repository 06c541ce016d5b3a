/* X25519. Its kernel wipes its own secrets. */
#include <forge25519.h>
#include <variant.h>

/* The attribute keeps words of the shared secret from staying behind in registers. */
__attribute__((zero_call_used_regs("used-gpr")))
int forge25519_x25519(uint8_t shared[32], const uint8_t secret[32], const uint8_t peer[32]) {
    current()->curve25519_x25519(shared, secret, peer);
    uint64_t any_bit = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint64_t word;
        COPY(&word, shared + 8 * i, 8);
        any_bit |= word;
        OPAQUE(any_bit); /* neither a branch after each word, nor a vector register */
    }
    return any_bit != 0;
}
