/* Ed25519 verification without the cofactor: [S]B = R + [k]A. Its inputs are public, and its time varies. */
#include <ed25519.h>
#include <forge25519.h>

static const uint64_t zero[4];

static bool same_words(const uint64_t *x, const uint64_t *y, size_t count) {
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++) difference |= x[i] ^ y[i];
    return !difference;
}

bool forge25519_is_identity(const uint64_t point[12]) {
    return same_words(point, zero, 4) && same_words(point + 4, point + 8, 4);
}

/* r is odd and below L, so it is prime to 8L: [r]([k]A + R - [S]B) is the identity only if the point is. */
void forge25519_shorten(const struct variant *v, struct short_equation *shorter, struct equation *equation,
                        const struct quotient *half) {
    const uint256 minus_S = GROUP_ORDER - equation->S;
    shorter->a = half->a, shorter->r = half->r;
    v->bignum_madd_n25519(&shorter->s, &half->r, &minus_S, zero);
    if (half->negative) v->bignum_neg_p25519(equation->A, equation->A);
}

bool forge25519_holds(const struct variant *v, struct equation *equation) {
    struct quotient half;
    struct short_equation shorter;
    uint64_t sum[12], *const A = equation->A;
    if (find_half_size(&half, equation->k)) {
        forge25519_shorten(v, &shorter, equation, &half);
        v->edwards25519_scalarmultriple(sum, &shorter.a, A, &shorter.r, equation->R, &shorter.s);
        return forge25519_is_identity(sum);
    }
    v->bignum_neg_p25519(A, A);
    v->edwards25519_scalarmuldouble(sum, &equation->k, A, &equation->S);
    return same_words(sum, equation->R, 8);
}

int forge25519_ed25519_verify(const uint8_t *msg, size_t len, const uint8_t sig[64], const uint8_t pub[32]) {
    const struct variant *v = current();
    struct equation equation;
    COPY(&equation.S, sig + 32, 32);
    if (equation.S >= GROUP_ORDER) return 0;

    /* Decoding takes only canonical encodings, so comparing points is comparing bytes with R's. */
    uint8_t encodings[64];
    uint64_t points[16], digest[8];
    COPY(encodings, sig, 32);
    COPY(encodings + 32, pub, 32);
    if (v->edwards25519_decode_pair(points, encodings)) return 0;
    COPY(equation.R, points, 64);
    COPY(equation.A, points + 8, 64);
    forge25519_sha512(v->compress, digest, &(struct sha512_input){encodings, encodings + 32, msg, len});
    v->bignum_mod_n25519(&equation.k, 8, digest);
    return forge25519_holds(v, &equation);
}
