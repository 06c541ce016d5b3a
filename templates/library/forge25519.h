/* SPDX-License-Identifier: Apache-2.0 OR ISC OR MIT-0
 *
 * Curve25519 from proved assembly, chosen for the CPU at run time.
 * Nothing is allocated, and every call is thread-safe. */
#ifndef FORGE25519_H
#define FORGE25519_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* X25519 of RFC 7748, in constant time. The buffers need no alignment and may overlap.
 * Returns 1, or 0 if `shared` is all zero: the peer sent a point of small order. */
int forge25519_x25519(uint8_t shared[32], const uint8_t secret[32], const uint8_t peer[32]);

/* The model whose code is in use, such as "zen5", and its engine, such as "ifma" or "a64". */
const char *forge25519_model(void);
const char *forge25519_engine(void);

/* Makes the whole process use one model or engine; NULL restores the automatic choice.
 * Returns 1, or 0 with nothing changed if the name is unknown or this CPU cannot run that code. */
int forge25519_force(const char *name);

#ifdef __cplusplus
}
#endif

#endif
