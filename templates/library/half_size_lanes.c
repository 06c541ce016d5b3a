/* half_size.h for eight scalars at once, one in each lane of AVX-512.
 *
 * A lane holds two pairs (a, r) with r k = a (mod 8L), and replaces them by integer combinations until they
 * are short. Floating point only suggests the combinations: any at all keep the congruence, and the
 * answer's size is checked on integers. */
#if defined(__x86_64__)
#include <half_size.h>
#include <immintrin.h>
#include <x86_targets.h>

typedef int64_t integers __attribute__((vector_size(64)));
typedef __m512d reals;

enum { LIMB_BITS = 30, LIMB_MASK = (1 << LIMB_BITS) - 1, A_LIMBS = 9, R_LIMBS = 5, MOST_PASSES = 8 };

/* Whatever the caller's MXCSR says, and without touching its flags. */
#define QUIET (_MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define REAL(x) _mm512_set1_pd(x)
#define ABS(x) _mm512_abs_pd(x)
#define IS_ABOVE(x, y) _mm512_cmp_round_pd_mask(ABS(x), ABS(y), _CMP_GT_OQ, _MM_FROUND_NO_EXC)

/* Only the top limb of each number has a sign. */
struct pair {
    integers a[A_LIMBS], r[R_LIMBS];
};

/* The combination of the two pairs whose a is about `a`. */
struct estimate {
    reals a, first, second;
};

AVX512_CODE INLINE reals approximate(const integers *limbs, int count) {
    reals sum = REAL(0);
#pragma unroll
    for (int i = count - 1; i >= 0; i--)
        sum = _mm512_fmadd_round_pd(sum, REAL(1 << LIMB_BITS), _mm512_cvt_roundepi64_pd(limbs[i], QUIET), QUIET);
    return sum;
}

/* sum = m x + n y, for the low 32 bits of m and n. Exact while the top limbs lie within 2^30. */
AVX512_CODE INLINE void combine(integers *sum, integers m, const integers *x, integers n, const integers *y, int count) {
    integers carry = {};
#pragma unroll
    for (int i = 0; i < count; i++) {
        carry += (integers)_mm512_mul_epi32(m, x[i]) + (integers)_mm512_mul_epi32(n, y[i]);
        sum[i] = i + 1 < count ? carry & LIMB_MASK : carry;
        carry >>= LIMB_BITS;
    }
}

/* Clears the lanes of `exact` whose result is too long to be combined again. */
AVX512_CODE INLINE struct pair combined(const struct pair pairs[2], struct estimate how, __mmask8 *exact) {
    const integers m = _mm512_cvt_roundpd_epi64(how.first, QUIET), n = _mm512_cvt_roundpd_epi64(how.second, QUIET);
    struct pair sum;
    combine(sum.a, m, pairs[0].a, n, pairs[1].a, A_LIMBS);
    combine(sum.r, m, pairs[0].r, n, pairs[1].r, R_LIMBS);
    const integers tops = _mm512_abs_epi64(sum.a[A_LIMBS - 1]) | _mm512_abs_epi64(sum.r[R_LIMBS - 1]);
    *exact &= _mm512_testn_epi64_mask(tops, _mm512_set1_epi64(~LIMB_MASK));
    return sum;
}

/* Takes the nearest multiple of y from x, where x is still long and y is above the noise. Returns where. */
AVX512_CODE INLINE __mmask8 reduce(struct estimate *x, struct estimate y, reals noise) {
    const reals rounder = REAL(0x1.8p52), goal = REAL(0x1.fffp130);
    static_assert(HALF_BITS == 131);
    const __mmask8 active = IS_ABOVE(x->a, goal) & IS_ABOVE(y.a, noise);
    const reals shifted = _mm512_fmadd_round_pd(x->a, _mm512_rcp14_pd(y.a), rounder, QUIET);
    const reals q = _mm512_maskz_sub_round_pd(active, shifted, rounder, QUIET);
    x->a = _mm512_fnmadd_round_pd(q, y.a, x->a, QUIET);
    x->first = _mm512_fnmadd_round_pd(q, y.first, x->first, QUIET);
    x->second = _mm512_fnmadd_round_pd(q, y.second, x->second, QUIET);
    return _mm512_test_epi64_mask((integers)ABS(q), (integers)ABS(q));
}

/* Lehmer's method: a pass takes about 25 bits off. Returns false if no lane had a step to take. */
AVX512_CODE INLINE bool shorten_pairs(struct pair pairs[2], __mmask8 *exact) {
    struct estimate x = {approximate(pairs[0].a, A_LIMBS), REAL(1), REAL(0)};
    struct estimate y = {approximate(pairs[1].a, A_LIMBS), REAL(0), REAL(1)};
    const reals noise = _mm512_mul_round_pd(_mm512_mask_mov_pd(y.a, IS_ABOVE(x.a, y.a), x.a), REAL(0x1p-26), QUIET);
    int rounds = 0;
    for (; rounds < 32; rounds++) {
        const __mmask8 moved = reduce(&x, y, noise);
        if (!(moved | reduce(&y, x, noise))) break;
    }
    if (!rounds) return false;
    const struct pair first = combined(pairs, x, exact), second = combined(pairs, y, exact);
#pragma unroll
    for (int i = 0; i < A_LIMBS; i++) {
        pairs[0].a[i] = first.a[i], pairs[1].a[i] = second.a[i];
        if (i < R_LIMBS) pairs[0].r[i] = first.r[i], pairs[1].r[i] = second.r[i];
    }
    return true;
}

/* The magnitude of one number or the other, as three words. Returns where it is below 2^HALF_BITS. */
AVX512_CODE INLINE __mmask8 magnitude(integers words[3], integers *negative, const integers *x, const integers *y,
                                      integers takes_x, int count) {
    integers limbs[A_LIMBS];
    *negative = ((x[count - 1] & takes_x) | (y[count - 1] & ~takes_x)) >> 63;
    combine(limbs, (*negative | 1) & takes_x, x, (*negative | 1) & ~takes_x, y, count);
    words[0] = limbs[0] | limbs[1] << 30 | limbs[2] << 60;
    words[1] = limbs[2] >> 4 | limbs[3] << 26 | limbs[4] << 56;
    words[2] = limbs[4] >> 8;
    integers excess = limbs[4] >> (HALF_BITS - 4 * LIMB_BITS);
#pragma unroll
    for (int i = 5; i < count; i++) excess |= limbs[i];
    return _mm512_testn_epi64_mask(excess, excess);
}

AVX512_CODE unsigned forge25519_half_size_lanes(struct quotient found[8], const uint256 k[8]) {
    struct pair pairs[2];
#pragma unroll
    for (int i = 0; i < A_LIMBS; i++) {
        pairs[0].a[i] = (integers){} + (int64_t)(8 * GROUP_ORDER >> LIMB_BITS * i & LIMB_MASK);
#pragma unroll
        for (int lane = 0; lane < 8; lane++) pairs[1].a[i][lane] = (int64_t)(k[lane] >> LIMB_BITS * i & LIMB_MASK);
        if (i < R_LIMBS) pairs[0].r[i] = (integers){}, pairs[1].r[i] = (integers){} + !i;
    }
    __mmask8 good = 0xff;
#pragma nounroll
    for (int pass = 0; pass < MOST_PASSES; pass++)
        if (!shorten_pairs(pairs, &good)) break;

    /* The pair with an odd r, or of two such the one with the smaller. */
    const __mmask8 first_is_less = IS_ABOVE(approximate(pairs[1].r, R_LIMBS), approximate(pairs[0].r, R_LIMBS));
    const integers takes_first = -((pairs[0].r[0] & (~pairs[1].r[0] | (integers)_mm512_movm_epi64(first_is_less))) & 1);
    integers a[3], r[3], a_negative, r_negative;
    good &= magnitude(a, &a_negative, pairs[0].a, pairs[1].a, takes_first, A_LIMBS);
    good &= magnitude(r, &r_negative, pairs[0].r, pairs[1].r, takes_first, R_LIMBS);
    good &= _mm512_test_epi64_mask(r[0], _mm512_set1_epi64(1));
    for (int lane = 0; lane < 8; lane++) {
        const uint64_t words[2][4] = {{a[0][lane], a[1][lane], a[2][lane]}, {r[0][lane], r[1][lane], r[2][lane]}};
        COPY(&found[lane].a, words[0], 32);
        COPY(&found[lane].r, words[1], 32);
        found[lane].negative = a_negative[lane] != r_negative[lane];
    }
    return good;
}
#endif
