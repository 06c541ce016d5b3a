/* The functions and the padding of SHA-512, for single words and for vectors of them. */
#pragma once
#include <sha512.h>
#include <sha512_constants.h>

#define ROTATE(x, n) ((x) >> (n) | (x) << (64 - (n)))
#define CHOOSE(x, y, z) (((x) & (y)) | (~(x) & (z)))
#define MAJORITY(x, y, z) ((((x) ^ (y)) & ((y) ^ (z))) ^ (y))
#define BIG_SIGMA_0(x) (ROTATE(x, 28) ^ ROTATE(x, 34) ^ ROTATE(x, 39))
#define BIG_SIGMA_1(x) (ROTATE(x, 14) ^ ROTATE(x, 18) ^ ROTATE(x, 41))
#define SIGMA_0(x) (ROTATE(x, 1) ^ ROTATE(x, 8) ^ (x) >> 7)
#define SIGMA_1(x) (ROTATE(x, 19) ^ ROTATE(x, 61) ^ (x) >> 6)

/* The working variables keep their places, and their names move on by one in each round. */
#define NAME_VARIABLES(v, round)                                                               \
    const auto a = v[-(round) & 7];                                                            \
    const auto b = v[(1 - (round)) & 7];                                                       \
    const auto c = v[(2 - (round)) & 7];                                                       \
    const auto d = v[(3 - (round)) & 7];                                                       \
    const auto e = v[(4 - (round)) & 7];                                                       \
    const auto f = v[(5 - (round)) & 7];                                                       \
    const auto g = v[(6 - (round)) & 7];                                                       \
    const auto h = v[(7 - (round)) & 7];                                                       \
    const auto next_a = &v[(7 - (round)) & 7];                                                 \
    const auto next_e = &v[(3 - (round)) & 7]

INLINE size_t head_size(const struct sha512_input *input) { return input->second ? 64 : 32; }

INLINE size_t total_size(const struct sha512_input *input) { return head_size(input) + input->length; }

/* The padding is at least one byte of 0x80 and 16 of length. */
INLINE size_t block_count(const struct sha512_input *input) {
    return (total_size(input) + 16) / SHA512_BLOCK + 1;
}

/* One block of the padded input: in the message if it lies there whole, else put together in `spare`. */
INLINE const uint8_t *block_at(const struct sha512_input *input, size_t index, uint8_t spare[SHA512_BLOCK]) {
    const size_t head = head_size(input), total = total_size(input), start = index * SHA512_BLOCK;
    if (index && start + SHA512_BLOCK <= total) return input->message + (start - head);

    CLEAR(spare, SHA512_BLOCK);
    if (start <= total) {
        const size_t filled = total - start < SHA512_BLOCK ? total - start : SHA512_BLOCK;
        if (index) {
            copy_bytes(spare, input->message + (start - head), filled);
        } else {
            COPY(spare, input->first, 32);
            if (input->second) COPY(spare + 32, input->second, 32);
            copy_bytes(spare + head, input->message, filled - head);
        }
        if (filled < SHA512_BLOCK) spare[filled] = 0x80;
    }
    if (index + 1 == block_count(input)) {
        const uint64_t bits[2] = {__builtin_bswap64(total >> 61), __builtin_bswap64(total << 3)};
        COPY(spare + SHA512_BLOCK - sizeof bits, bits, sizeof bits);
    }
    return spare;
}
