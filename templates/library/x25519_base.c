/* X25519 public keys. The kernel wipes its own secrets. */
#include <forge25519.h>
#include <variant.h>

void forge25519_x25519_base(uint8_t pub[32], const uint8_t secret[32]) {
    current()->curve25519_x25519base(pub, secret);
}
