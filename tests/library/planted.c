/* One sound function and four faulty ones, for test_secrets.py. */
#include <stdint.h>

typedef uint64_t pair __attribute__((vector_size(16)));

#define TIDY __attribute__((zero_call_used_regs("used-gpr")))

TIDY void sound(uint64_t *out, const uint64_t *secret) { *out = secret[0] * secret[1] + 1; }

TIDY void branch(volatile uint64_t *out, const uint64_t *secret) {
    if (secret[0] * secret[1] > 5) *out = 1;
}

TIDY void look_up(uint64_t *out, const uint64_t *secret) {
    static const volatile uint8_t table[256] = {1};
    *out = table[secret[1] >> 56];
}

TIDY void stack(uint64_t *out, const uint64_t *secret) {
    volatile uint64_t kept = secret[3];
    *out = kept;
}

TIDY void vector(pair *out, const pair *secret) { *out = secret[0] + secret[1]; }
