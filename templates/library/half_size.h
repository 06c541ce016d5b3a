/* Writes a public scalar as a quotient of two of half the size, modulo the order 8L of the whole curve. */
#pragma once
#include <bytes.h>

typedef unsigned _BitInt(256) uint256;

#define GROUP_ORDER (((uint256)1 << 252) + 27742317777372353535851937790883648493uwb)

#define SWAP(x, y) ({ const auto kept = x; x = y, y = kept; })

enum { HALF_BITS = 131 }; /* what edwards25519_scalarmultriple takes */

/* r k = a (mod 8L), or -a if `negative`. */
struct quotient {
    uint256 a, r;
    bool negative;
};

/* find_half_size for eight scalars at once, on a CPU with AVX-512. Returns a bit for each that has an answer. */
__attribute__((visibility("hidden")))
unsigned forge25519_half_size_lanes(struct quotient found[8], const uint256 k[8]);

/* Euclid's algorithm on (8L, k), for k < L and in variable time. Finds a and an odd r below 2^HALF_BITS,
 * or returns false: about one k in 300 has no such pair among its remainders.
 *
 * Each remainder is its cofactor times k, `smaller` with the sign in `negative` and `larger` with the other.
 * Also larger * smaller_cofactor + smaller * larger_cofactor = 8L, so nothing overflows, and the cofactors
 * are coprime: after an even one comes an odd one. */
static inline bool find_half_size(struct quotient *found, uint256 k) {
    uint256 larger = 8 * GROUP_ORDER, smaller = k, larger_cofactor = 0, smaller_cofactor = 1;
    bool negative = false;
    while (smaller >> HALF_BITS || !(smaller_cofactor & 1)) {
        if (!(larger >> HALF_BITS)) return false;

        /* Lehmer's method: many steps on the top words x and y, then one on the whole numbers.
         * Up to sign, x = x_larger * larger - x_smaller * smaller, and y likewise. */
        const int shift = 192 - __builtin_clzg(larger);
        uint64_t x = (uint64_t)(larger >> shift), y = (uint64_t)(smaller >> shift);
        uint64_t x_larger = 1, x_smaller = 0, y_larger = 0, y_smaller = 1;
        const uint64_t goal = shift + 64 > HALF_BITS && shift < HALF_BITS ? UINT64_C(1) << (HALF_BITS - shift) : 0;
        bool flipped = false;
        if (!(y >> 32)) return false;
        do {
            const uint64_t q = x / y, rest = x % y;
            /* Above 2^32 a remainder exceeds its coefficients, so the low words cannot change its sign. */
            if (!(rest >> 32)) break;
            const uint64_t rest_larger = x_larger + q * y_larger, rest_smaller = x_smaller + q * y_smaller;
            x = y, x_larger = y_larger, x_smaller = y_smaller;
            y = rest, y_larger = rest_larger, y_smaller = rest_smaller;
            flipped = !flipped;
        } while (y >= goal);
        if (!y_larger) return false; /* not one step: a quotient is near 2^32 or beyond */

        const uint256 whole_x = x_larger * larger - x_smaller * smaller;
        const uint256 whole_y = y_smaller * smaller - y_larger * larger;
        const uint256 x_cofactor = x_larger * larger_cofactor + x_smaller * smaller_cofactor;
        smaller_cofactor = y_larger * larger_cofactor + y_smaller * smaller_cofactor;
        larger_cofactor = x_cofactor;
        larger = flipped ? -whole_x : whole_x;
        smaller = flipped ? -whole_y : whole_y;
        negative ^= flipped;
        if (smaller > larger) { /* the low words made the last quotient one too small */
            SWAP(smaller, larger);
            SWAP(smaller_cofactor, larger_cofactor);
            negative = !negative;
        }
    }
    *found = (struct quotient){smaller, smaller_cofactor, negative};
    return !(smaller_cofactor >> HALF_BITS);
}
