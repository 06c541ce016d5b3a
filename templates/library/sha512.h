/* SHA-512 (FIPS 180-4) of what Ed25519 hashes. Only lengths and addresses affect the time.
 * These leave parts of the input on the stack and in registers, for the caller to wipe. */
#pragma once
#include <bytes.h>

#pragma GCC visibility push(hidden)

enum { SHA512_BLOCK = 128, SHA512_LANES = 8 };

/* 32 bytes at `first`, then 32 at `second` unless that is NULL, then the message. */
struct sha512_input {
    const void *first, *second;
    const uint8_t *message;
    size_t length;
};

/* Runs the compression function over one or more blocks. */
typedef void sha512_compress(uint64_t state[8], const uint8_t *blocks, size_t count);
sha512_compress forge25519_sha512_portable, forge25519_sha512_avx2, forge25519_sha512_avx512,
    forge25519_sha512_armv8;

/* The digest's 64 bytes, which as eight words are the little-endian number that Ed25519 reduces. */
void forge25519_sha512(sha512_compress *compress, uint64_t digest[8], const struct sha512_input *input);

/* The same for `count` inputs of any lengths, eight at a time. Needs what forge25519_sha512_avx512 needs. */
void forge25519_sha512_lanes(uint64_t (*digests)[8], const struct sha512_input *inputs, size_t count);

/* Hashes the input from block `done` on. */
void forge25519_sha512_finish(sha512_compress *compress, uint64_t state[8], const struct sha512_input *input,
                              size_t done);

#pragma GCC visibility pop
