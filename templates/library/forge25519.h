/* SPDX-License-Identifier: Apache-2.0 OR ISC OR MIT-0
 *
 * Curve25519 from proved assembly, chosen for the CPU at run time.
 * Nothing is allocated, and every call is thread-safe. Buffers need no alignment, and those of a
 * single call may overlap. Only verification, whose inputs are public, takes variable time. */
#ifndef FORGE25519_H
#define FORGE25519_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* X25519 of RFC 7748. Returns 1, or 0 if `shared` is all zero: the peer sent a point of small order. */
int forge25519_x25519(uint8_t shared[32], const uint8_t secret[32], const uint8_t peer[32]);
void forge25519_x25519_base(uint8_t pub[32], const uint8_t secret[32]);

/* Ed25519 of RFC 8032. `key` is the seed, then the public key. Sign only with a key as keypair wrote it:
 * signatures of one message under two different second halves give the secret away. */
void forge25519_ed25519_keypair(uint8_t pub[32], uint8_t key[64], const uint8_t seed[32]);
void forge25519_ed25519_sign(uint8_t sig[64], const uint8_t *msg, size_t len, const uint8_t key[64]);

/* Returns 1 if S < L, R and the key are canonical encodings of points, and [S]B = R + [k]A; else 0. */
int forge25519_ed25519_verify(const uint8_t *msg, size_t len, const uint8_t sig[64], const uint8_t pub[32]);

/* Any n, 0 included. Each item gets exactly what the single call gives it; the result is 1 if all succeeded. */
int forge25519_x25519_batch(uint8_t (*shared)[32], const uint8_t (*secret)[32], const uint8_t (*peer)[32],
                            size_t n);
void forge25519_x25519_base_batch(uint8_t (*pub)[32], const uint8_t (*secret)[32], size_t n);
void forge25519_ed25519_sign_batch(uint8_t (*sig)[64], const uint8_t *const *msg, const size_t *len,
                                   const uint8_t (*key)[64], size_t n);
int forge25519_ed25519_verify_batch(uint8_t *ok, const uint8_t *const *msg, const size_t *len,
                                    const uint8_t (*sig)[64], const uint8_t (*pub)[32], size_t n);

/* The model whose code is in use, such as "zen5"; its engine, such as "ifma" or "a64";
 * and the SHA-512 in use, such as "sha512-avx2". */
const char *forge25519_model(void);
const char *forge25519_engine(void);
const char *forge25519_hash(void);

/* Makes the whole process use one model, engine or hash; NULL restores the automatic choice.
 * Returns 1, or 0 with nothing changed if the name is unknown or this CPU cannot run that code. */
int forge25519_force(const char *name);

#ifdef __cplusplus
}
#endif

#endif
