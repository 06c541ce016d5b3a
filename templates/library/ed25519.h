/* The steps of Ed25519 that single calls and batches share. */
#pragma once
#include <half_size.h>
#include <variant.h>

#pragma GCC visibility push(hidden)

INLINE void clamp(uint64_t scalar[4]) {
    scalar[0] &= ~UINT64_C(7);
    scalar[3] = (scalar[3] & UINT64_MAX >> 2) | UINT64_C(1) << 62;
}

/* [S]B = R + [k]A, for S and k below L. R and A lie as edwards25519_decode_pair writes them. */
struct equation {
    uint256 S, k;
    uint64_t R[8], A[8];
};

/* [a]A + [r]R + [s]B is the identity. */
struct short_equation {
    uint256 a, r, s;
};

/* Restates the equation, given its k in half size. This may negate its A. */
void forge25519_shorten(const struct variant *v, struct short_equation *shorter, struct equation *equation,
                        const struct quotient *half);

/* This too may negate A. */
bool forge25519_holds(const struct variant *v, struct equation *equation);

/* For reduced X, Y and Z. */
bool forge25519_is_identity(const uint64_t point[12]);

#pragma GCC visibility pop
