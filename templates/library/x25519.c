/* X25519. Its kernel wipes its own secrets. */
#include <forge25519.h>
#include <variant.h>

/* The attribute keeps words of the shared secret from staying behind in registers. */
__attribute__((zero_call_used_regs("used-gpr")))
int forge25519_x25519(uint8_t shared[32], const uint8_t secret[32], const uint8_t peer[32]) {
    current()->curve25519_x25519(shared, secret, peer);
    return is_nonzero(shared);
}
