/* SHA-512 of eight inputs at once, one in each lane of AVX-512. */
#if defined(__x86_64__)
#include <sha512_parts.h>
#include <x86_targets.h>

typedef uint64_t lanes __attribute__((vector_size(64)));

AVX512_CODE INLINE lanes swap_bytes(lanes words) {
#pragma unroll
    for (int i = 0; i < SHA512_LANES; i++) words[i] = __builtin_bswap64(words[i]);
    return words;
}

/* Each stage swaps one bit of the row's number with that bit of the lane's. */
AVX512_CODE INLINE void transpose(lanes rows[8]) {
#define TAKE(lane, bit, upper) (((lane) & ~(bit)) + ((upper) ? (bit) : 0) + ((lane) & (bit) ? 8 : 0))
#define MIX(x, y, bit, upper)                                                                        \
    __builtin_shufflevector(x, y, TAKE(0, bit, upper), TAKE(1, bit, upper), TAKE(2, bit, upper),     \
                            TAKE(3, bit, upper), TAKE(4, bit, upper), TAKE(5, bit, upper),           \
                            TAKE(6, bit, upper), TAKE(7, bit, upper))
#define STAGE(bit)                                                          \
    _Pragma("unroll") for (int i = 0; i < 8; i++) if (!(i & bit)) {         \
        const lanes x = rows[i], y = rows[i + bit];                         \
        rows[i] = MIX(x, y, bit, false), rows[i + bit] = MIX(x, y, bit, true); \
    }
    STAGE(1) STAGE(2) STAGE(4)
}

/* Lanes whose bit in `active` is 0 keep their state. */
AVX512_CODE INLINE void compress_lanes(lanes state[8], const uint8_t *const blocks[8], unsigned active) {
    lanes w[16], v[8];
#pragma unroll
    for (int i = 0; i < 16; i++) {
        COPY(&w[i], blocks[i % 8] + i / 8 * sizeof(lanes), sizeof(lanes));
        w[i] = swap_bytes(w[i]);
    }
    transpose(w), transpose(w + 8);
#pragma unroll
    for (int i = 0; i < 8; i++) v[i] = state[i];
#pragma nounroll
    for (const uint64_t *k = SHA512_ROUND_CONSTANTS;; k += 16) {
#pragma unroll
        for (int i = 0; i < 16; i++) {
            NAME_VARIABLES(v, i);
            lanes early = h + w[i] + k[i];
            __asm__("" : "+v"(early));
            const lanes sum = early + CHOOSE(e, f, g) + BIG_SIGMA_1(e);
            *next_e = d + sum;
            *next_a = sum + MAJORITY(a, b, c) + BIG_SIGMA_0(a);
            if (k < SHA512_ROUND_CONSTANTS + 64)
                w[i] += SIGMA_0(w[(i + 1) % 16]) + w[(i + 9) % 16] + SIGMA_1(w[(i + 14) % 16]);
        }
        if (k == SHA512_ROUND_CONSTANTS + 64) break;
    }
    const lanes bits = {1, 2, 4, 8, 16, 32, 64, 128};
#pragma unroll
    for (int i = 0; i < 8; i++) state[i] += v[i] & (lanes)((bits & active) != 0);
}

AVX512_CODE static void hash_group(uint64_t (*digests)[8], const struct sha512_input *inputs, size_t count) {
    alignas(64) uint8_t spare[SHA512_LANES][SHA512_BLOCK];
    lanes state[8];
#pragma unroll
    for (int i = 0; i < 8; i++) state[i] = (lanes){} + SHA512_INITIAL_STATE[i];

    unsigned active = (1u << count) - 1;
    size_t done = 0;
    /* The last input that is left goes faster on the integer pipes. */
    for (; active & (active - 1); done++) {
        const uint8_t *blocks[SHA512_LANES];
        unsigned unfinished = 0;
#pragma nounroll
        for (size_t lane = 0; lane < SHA512_LANES; lane++) {
            blocks[lane] = (const uint8_t *)SHA512_ROUND_CONSTANTS; /* any readable block */
            if (!(active >> lane & 1)) continue;
            blocks[lane] = block_at(&inputs[lane], done, spare[lane]);
            unfinished |= (done + 1 < block_count(&inputs[lane])) << lane;
        }
        compress_lanes(state, blocks, active);
        active = unfinished;
    }
    transpose(state);
    for (size_t lane = 0; lane < count; lane++) {
        if (active >> lane & 1)
            forge25519_sha512_finish(forge25519_sha512_avx512, (uint64_t *)&state[lane], &inputs[lane], done);
        const lanes digest = swap_bytes(state[lane]);
        COPY(digests[lane], &digest, sizeof digest);
    }
}

void forge25519_sha512_lanes(uint64_t (*digests)[8], const struct sha512_input *inputs, size_t count) {
    for (size_t done = 0; done < count; done += SHA512_LANES)
        hash_group(digests + done, inputs + done, count - done < SHA512_LANES ? count - done : SHA512_LANES);
}
#endif
