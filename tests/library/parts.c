/* Exports the library's inner parts, for test_parts.py. */
#include <half_size.h>
#include <half_size_lanes.c>
#include <sha512.c>
#include <sha512_lanes.c>

static void write_out(uint256 (*found)[3], const struct quotient *halves, unsigned answered) {
    for (int i = 0; i < 8; i++)
        if (answered >> i & 1) found[i][0] = halves[i].a, found[i][1] = halves[i].r, found[i][2] = halves[i].negative;
}

void half_size(uint256 found[8][3], const uint256 k[8]) {
    struct quotient halves[8];
    unsigned answered = 0;
    for (int i = 0; i < 8; i++) answered |= find_half_size(halves + i, k[i]) << i;
    write_out(found, halves, answered);
}

#define EXPORT(hash)                                                                  \
    void hash(uint64_t (*digests)[8], const struct sha512_input *inputs, size_t count) { \
        for (size_t i = 0; i < count; i++) forge25519_sha512(forge25519_sha512_##hash, digests[i], inputs + i); \
    }

EXPORT(portable)
#if defined(__x86_64__)
EXPORT(avx2)
EXPORT(avx512)

void in_lanes(uint64_t (*digests)[8], const struct sha512_input *inputs, size_t count) {
    forge25519_sha512_lanes(digests, inputs, count);
}

/* Under an MXCSR that rounds upwards and traps every exception. */
void half_size_in_lanes(uint256 found[8][3], const uint256 k[8]) {
    struct quotient halves[8];
    const unsigned usual = _mm_getcsr();
    _mm_setcsr(_MM_ROUND_UP);
    const unsigned answered = forge25519_half_size_lanes(halves, k);
    _mm_setcsr(usual);
    write_out(found, halves, answered);
}
#else
EXPORT(armv8)
#endif
