/* SHA-512 of one input. */
#include <sha512_parts.h>

typedef uint64_t pair __attribute__((vector_size(16)));

INLINE pair load_pair(const void *from) {
    pair words;
    COPY(&words, from, sizeof words);
    return words;
}

INLINE pair load_big_endian(const uint8_t *from) {
    typedef uint8_t bytes __attribute__((vector_size(16)));
    const bytes loaded = (bytes)load_pair(from);
    return (pair)__builtin_shufflevector(loaded, loaded, 7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
}

INLINE pair straddle(pair low, pair high) { return __builtin_shufflevector(low, high, 1, 2); }

/* The sums are grouped by when their terms are ready, so that a round waits for four operations. */
INLINE void one_round(uint64_t v[8], int round, uint64_t word_and_constant) {
    NAME_VARIABLES(v, round);
    uint64_t sum = h + word_and_constant;
    OPAQUE(sum);
    sum += CHOOSE(e, f, g);
    OPAQUE(sum);
    sum += BIG_SIGMA_1(e);
    OPAQUE(sum);
    *next_e = d + sum;
    sum += MAJORITY(a, b, c);
    OPAQUE(sum);
    *next_a = sum + BIG_SIGMA_0(a);
}

/* The vector pipes expand the message, 16 rounds ahead of the integer pipes. */
INLINE void compress_blocks(uint64_t state[8], const uint8_t *block, size_t count) {
    for (; count; count--, block += SHA512_BLOCK) {
        pair w[8];
        /* Volatile, since a store and a load cost less than a move between the two register files. */
        volatile union {
            pair pairs[8];
            uint64_t words[16];
        } ready;
        uint64_t v[8];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            w[i] = load_big_endian(block + 16 * i);
            ready.pairs[i] = w[i] + load_pair(&SHA512_ROUND_CONSTANTS[2 * i]);
            v[i] = state[i];
        }
#pragma nounroll
        for (const uint64_t *k = SHA512_ROUND_CONSTANTS + 16; k < SHA512_ROUND_CONSTANTS + 80; k += 16) {
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const pair minus_15 = straddle(w[i], w[(i + 1) % 8]), minus_2 = w[(i + 7) % 8];
                w[i] += SIGMA_0(minus_15) + straddle(w[(i + 4) % 8], w[(i + 5) % 8]) + SIGMA_1(minus_2);
                one_round(v, 2 * i, ready.words[2 * i]);
                one_round(v, 2 * i + 1, ready.words[2 * i + 1]);
                ready.pairs[i] = w[i] + load_pair(k + 2 * i);
            }
        }
#pragma unroll
        for (int round = 0; round < 16; round++) one_round(v, round, ready.words[round]);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            v[i] += state[i];
            OPAQUE(v[i]); /* gathering these sums into a vector would delay the next block */
            state[i] = v[i];
        }
    }
}

void forge25519_sha512_portable(uint64_t state[8], const uint8_t *blocks, size_t count) {
    compress_blocks(state, blocks, count);
}

#if defined(__x86_64__)
#include <x86_targets.h>

AVX2_CODE void forge25519_sha512_avx2(uint64_t state[8], const uint8_t *blocks, size_t count) {
    compress_blocks(state, blocks, count);
}

AVX512_CODE void forge25519_sha512_avx512(uint64_t state[8], const uint8_t *blocks, size_t count) {
    compress_blocks(state, blocks, count);
}
#else
#define SHA512_INSTRUCTION(name, operands, result, ...) \
    __asm__(".arch_extension sha3\n" name " " operands : "+w"(result) : __VA_ARGS__)

/* Armv8.2's instructions take two rounds at a time, on the pairs (a, b), (c, d), (e, f) and (g, h). */
void forge25519_sha512_armv8(uint64_t state[8], const uint8_t *block, size_t count) {
    pair sums[4];
    COPY(sums, state, sizeof sums);
    for (; count; count--, block += SHA512_BLOCK) {
        pair w[8], ab = sums[0], cd = sums[1], ef = sums[2], gh = sums[3];
#pragma unroll
        for (int i = 0; i < 8; i++) w[i] = load_big_endian(block + 16 * i);
#pragma unroll
        for (int step = 0; step < 40; step++) {
            const int i = step % 8;
            const pair ready = w[i] + load_pair(&SHA512_ROUND_CONSTANTS[2 * step]);
            pair sum = gh + straddle(ready, ready);
            SHA512_INSTRUCTION("sha512h", "%q0, %q1, %2.2d", sum, "w"(straddle(ef, gh)), "w"(straddle(cd, ef)));
            gh = ef, ef = cd + sum;
            SHA512_INSTRUCTION("sha512h2", "%q0, %q1, %2.2d", sum, "w"(cd), "w"(ab));
            cd = ab, ab = sum;
            if (step >= 32) continue;
            const pair minus_7 = straddle(w[(i + 4) % 8], w[(i + 5) % 8]);
            SHA512_INSTRUCTION("sha512su0", "%0.2d, %1.2d", w[i], "w"(w[(i + 1) % 8]));
            SHA512_INSTRUCTION("sha512su1", "%0.2d, %1.2d, %2.2d", w[i], "w"(w[(i + 7) % 8]), "w"(minus_7));
        }
        sums[0] += ab, sums[1] += cd, sums[2] += ef, sums[3] += gh;
    }
    COPY(state, sums, sizeof sums);
}
#endif

void forge25519_sha512_finish(sha512_compress *compress, uint64_t state[8], const struct sha512_input *input,
                              size_t done) {
    alignas(16) uint8_t spare[SHA512_BLOCK];
    while (done < block_count(input)) {
        const uint8_t *block = block_at(input, done, spare);
        const size_t count = block == spare ? 1 : total_size(input) / SHA512_BLOCK - done;
        compress(state, block, count);
        done += count;
    }
}

void forge25519_sha512(sha512_compress *compress, uint64_t digest[8], const struct sha512_input *input) {
    uint64_t state[8];
    COPY(state, SHA512_INITIAL_STATE, sizeof state);
    forge25519_sha512_finish(compress, state, input, 0);
    for (int i = 0; i < 8; i++) {
        OPAQUE(state[i]); /* as above */
        digest[i] = __builtin_bswap64(state[i]);
    }
}
