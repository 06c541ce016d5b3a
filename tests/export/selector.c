/* selector LEAF7: prints the X25519 routine that AWS-LC's selector calls on a CPU with this EBX in leaf 7. */
#include <stdio.h>
#include <stdlib.h>

#include "crypto/fipsmodule/cpucap/internal.h"
#include "third_party/s2n-bignum/s2n-bignum_aws-lc.h"

uint32_t OPENSSL_ia32cap_P[4];

#define ANNOUNCED(name) \
    void name(uint8_t res[static 32], const uint8_t scalar[static 32], const uint8_t point[static 32]) { puts(#name); }

ANNOUNCED(curve25519_x25519_byte)
ANNOUNCED(curve25519_x25519_byte_alt)
ANNOUNCED(curve25519_x25519_byte_ifma)

int main(int count, char **words) {
    uint8_t bytes[32] = {0};
    OPENSSL_ia32cap_P[2] = strtoul(words[count - 1], NULL, 0);
    curve25519_x25519_byte_selector(bytes, bytes, bytes);
}
