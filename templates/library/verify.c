/* Ed25519 verification without the cofactor: [S]B = R + [k]A. Its inputs are public, and its time varies. */
#include <forge25519.h>
#include <half_size.h>
#include <variant.h>

static bool same_words(const uint64_t *x, const uint64_t *y, size_t count) {
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++) difference |= x[i] ^ y[i];
    return !difference;
}

int forge25519_ed25519_verify(const uint8_t *msg, size_t len, const uint8_t sig[64], const uint8_t pub[32]) {
    const struct variant *v = current();
    static const uint64_t zero[4];
    uint256 S, k;
    COPY(&S, sig + 32, 32);
    if (S >= GROUP_ORDER) return 0;

    /* Decoding takes only canonical encodings, so comparing points is comparing bytes with R's. */
    uint8_t encodings[64];
    uint64_t points[16], *const R = points, *const A = points + 8, digest[8], sum[12];
    COPY(encodings, sig, 32);
    COPY(encodings + 32, pub, 32);
    if (v->edwards25519_decode_pair(points, encodings)) return 0;
    forge25519_sha512(v->compress, digest, &(struct sha512_input){encodings, encodings + 32, msg, len});
    v->bignum_mod_n25519(&k, 8, digest);

    struct quotient half;
    if (!find_half_size(&half, k)) {
        v->bignum_neg_p25519(A, A);
        v->edwards25519_scalarmuldouble(sum, &k, A, &S);
        return same_words(sum, R, 8);
    }

    /* r is odd and below L, so it is prime to 8L: [r]([k]A + R - [S]B) is the identity only if the point is. */
    const uint256 minus_S = GROUP_ORDER - S;
    uint256 s;
    v->bignum_madd_n25519(&s, &half.r, &minus_S, zero);
    if (half.negative) v->bignum_neg_p25519(A, A);
    v->edwards25519_scalarmultriple(sum, &half.a, A, &half.r, R, &s);
    return same_words(sum, zero, 4) && same_words(sum + 4, sum + 8, 4);
}
