/* Moves bytes without libc. Both architectures are little-endian, and load from any address. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

/* The size is a constant, and the buffers are apart. */
#define COPY(to, from, size) __builtin_memcpy_inline(to, from, size)
#define CLEAR(to, size) __builtin_memset_inline(to, 0, size)

/* The compiler must take the value as it comes: it can neither branch on its parts nor regroup it. */
#define OPAQUE(word) __asm__("" : "+r"(word))

INLINE int is_nonzero(const uint8_t secret[32]) {
    uint64_t any_bit = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint64_t word;
        COPY(&word, secret + 8 * i, 8);
        any_bit |= word;
        OPAQUE(any_bit); /* neither a branch after each word, nor a vector register */
    }
    return any_bit != 0;
}

INLINE void copy_bytes(uint8_t *to, const uint8_t *from, size_t size) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (; size >= 16; size -= 16, to += 16, from += 16) COPY(to, from, 16);
#define COPY_PIECE(piece)                     \
    if (size & piece) {                       \
        COPY(to, from, piece);                \
        to += piece, from += piece;           \
    }
    COPY_PIECE(8) COPY_PIECE(4) COPY_PIECE(2) COPY_PIECE(1)
#undef COPY_PIECE
}
