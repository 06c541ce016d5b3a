// Field multiplications as anyone would write them, for the compilers to arrange as they like.
#include <stdint.h>

typedef unsigned __int128 u128;

static inline __attribute__((always_inline)) uint64_t add_word(uint64_t r[4], uint64_t word) {
    u128 sum = word;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        sum += r[i];
        r[i] = (uint64_t)sum;
        sum >>= 64;
    }
    return (uint64_t)sum;
}

static inline __attribute__((always_inline)) void product(uint64_t r[4], const uint64_t a[4], const uint64_t b[4]) {
    uint64_t t[8] = {0};
    for (int i = 0; i < 4; i++) {
        u128 sum = 0;
        for (int j = 0; j < 4; j++) {
            sum += (u128)a[i] * b[j] + t[i + j];
            t[i + j] = (uint64_t)sum;
            sum >>= 64;
        }
        t[i + 4] = (uint64_t)sum;
    }
    u128 sum = 0;
    for (int i = 0; i < 4; i++) {
        sum += (u128)38 * t[i + 4] + t[i];
        r[i] = (uint64_t)sum;
        sum >>= 64;
    }
    uint64_t carry = add_word(r, 38 * (uint64_t)sum);
    r[0] += 38 * carry;
}

void mul_weak(uint64_t z[4], const uint64_t a[4], const uint64_t b[4]) {
    uint64_t r[4];
    product(r, a, b);
    for (int i = 0; i < 4; i++) z[i] = r[i];
}

void mul_reduced(uint64_t z[4], const uint64_t a[4], const uint64_t b[4]) {
    const uint64_t low63 = UINT64_MAX >> 1;
    uint64_t r[4], s[4];
    product(r, a, b);
    uint64_t top = r[3] >> 63;
    r[3] &= low63;
    add_word(r, 19 * top);
    for (int i = 0; i < 4; i++) s[i] = r[i];
    add_word(s, 19);
    uint64_t too_big = -(s[3] >> 63);
    s[3] &= low63;
    for (int i = 0; i < 4; i++) z[i] = (s[i] & too_big) | (r[i] & ~too_big);
}

void mul_51(uint64_t z[5], const uint64_t a[5], const uint64_t b[5]) {
    const uint64_t low51 = (UINT64_C(1) << 51) - 1;
    uint64_t r[5];
    u128 sum = 0;
    for (int k = 0; k < 5; k++) {
        for (int i = 0; i <= k; i++) sum += (u128)a[i] * b[k - i];
        for (int i = k + 1; i < 5; i++) sum += (u128)a[i] * (19 * b[k + 5 - i]);
        r[k] = (uint64_t)sum & low51;
        sum >>= 51;
    }
    r[0] += 19 * (uint64_t)sum;
    r[1] += r[0] >> 51;
    r[0] &= low51;
    for (int k = 0; k < 5; k++) z[k] = r[k];
}
