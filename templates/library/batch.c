/* Batches: each item gets what the single call gives it. With AVX-512 IFMA, eight items share each
 * instruction and sixteen share an inversion. The last few, and every item on other CPUs, go one by one. */
#include <ed25519.h>
#include <forge25519.h>

enum {
    LANES = 8,
    CHUNK = 2 * LANES,   /* items that share an inversion */
    FEWEST = 4,          /* items that are worth a run of all eight lanes */
    GLUE_STACK = 10240,  /* more than the frames of the C functions from a chunk's down */
    SAVED_REGISTERS = 320, /* with which a single call puts the earlier items' status on the stack */
};

/* How many of n items go to the lanes. */
static size_t in_lanes(size_t n, bool has_kernels) {
    return !has_kernels ? 0 : n % LANES < FEWEST ? n - n % LANES : n;
}

static size_t at_most(size_t n, size_t limit) {
    return n < limit ? n : limit;
}

/* Kernels take a row for each word. */
INLINE void put(row *rows, size_t lane, const void *words, size_t count) {
#pragma unroll
    for (size_t i = 0; i < count; i++) COPY(&rows[i][lane], (const uint8_t *)words + 8 * i, 8);
}

INLINE void get(void *words, const row *rows, size_t lane, size_t count) {
#pragma unroll
    for (size_t i = 0; i < count; i++) COPY((uint8_t *)words + 8 * i, &rows[i][lane], 8);
}

/* One number for each item. Spare lanes get zeros. */
static void spread(row rows[4], const uint8_t *numbers, size_t stride, size_t count) {
    if (count < LANES) CLEAR(rows, 4 * sizeof(row));
    for (size_t i = 0; i < at_most(count, LANES); i++) put(rows, i, numbers + stride * i, 4);
}

/* For each group of a chunk: one or two numerators, then their denominator. */
struct fractions {
    alignas(64) row groups[CHUNK / LANES][12];
};

static bool can_divide(const struct variant *v) {
    return v->bignum_inv16_p25519 && v->bignum_mul_p25519_x8;
}

/* Leaves the quotients in the numerators' place. A zero denominator gives zeros, to its own item alone. */
static void divide(const struct variant *v, struct fractions *fractions, size_t numerators, size_t count) {
    uint64_t inverses[CHUNK][4];
    for (size_t i = 0; i < CHUNK; i++) {
        if (i < count) get(inverses[i], fractions->groups[i / LANES] + 4 * numerators, i % LANES, 4);
        else CLEAR(inverses[i], 32);
    }
    v->bignum_inv16_p25519(inverses, inverses);
    for (size_t first = 0; first < count; first += LANES) {
        row *const rows = fractions->groups[first / LANES], *const inverse = rows + 4 * numerators;
        spread(inverse, (const uint8_t *)(inverses + first), 32, LANES);
        for (row *numerator = rows; numerator < inverse; numerator += 4)
            v->bignum_mul_p25519_x8(numerator, numerator, inverse);
    }
}

/* With no peers, the base point. Returns whether no result is zero. */
__attribute__((noinline))
static int x25519_chunk(const struct variant *v, uint8_t (*out)[32], const uint8_t (*secret)[32],
                        const uint8_t (*peer)[32], size_t count) {
    struct fractions u;
    for (size_t first = 0; first < count; first += LANES) {
        row *const rows = u.groups[first / LANES];
        spread(rows, secret[first], 32, count - first);
        if (peer) {
            spread(rows + 4, peer[first], 32, count - first);
            v->curve25519_x25519_x8(rows, rows, rows + 4);
        } else {
            v->curve25519_x25519base_x8(rows, rows);
        }
    }
    divide(v, &u, 1, count);
    int all = 1;
    for (size_t i = 0; i < count; i++) {
        get(out[i], u.groups[i / LANES], i % LANES, 4);
        all &= is_nonzero(out[i]);
        OPAQUE(all);
    }
    return all;
}

int forge25519_x25519_batch(uint8_t (*shared)[32], const uint8_t (*secret)[32], const uint8_t (*peer)[32],
                            size_t n) {
    const struct variant *v = current();
    const size_t wide = in_lanes(n, v->curve25519_x25519_x8 && can_divide(v));
    int all = 1;
    for (size_t i = 0; i < wide; i += CHUNK)
        all &= x25519_chunk(v, shared + i, secret + i, peer + i, at_most(wide - i, CHUNK));
    for (size_t i = wide; i < n; i++) all &= forge25519_x25519(shared[i], secret[i], peer[i]);
    if (n > 1) v->wipe(wide ? GLUE_STACK : SAVED_REGISTERS);
    return all;
}

void forge25519_x25519_base_batch(uint8_t (*pub)[32], const uint8_t (*secret)[32], size_t n) {
    const struct variant *v = current();
    const size_t wide = in_lanes(n, v->curve25519_x25519base_x8 && can_divide(v));
    for (size_t i = 0; i < wide; i += CHUNK) x25519_chunk(v, pub + i, secret + i, NULL, at_most(wide - i, CHUNK));
    if (wide) v->wipe(GLUE_STACK);
    for (size_t i = wide; i < n; i++) forge25519_x25519_base(pub[i], secret[i]);
}

/* Only x86-64 has lanes. */
static void hash([[maybe_unused]] uint64_t (*digests)[8], [[maybe_unused]] const struct sha512_input *inputs,
                 [[maybe_unused]] size_t count) {
#if defined(__x86_64__)
    forge25519_sha512_lanes(digests, inputs, count);
#else
    __builtin_trap();
#endif
}

__attribute__((noinline))
static void sign_chunk(const struct variant *v, uint8_t (*sig)[64], const uint8_t *const *msg, const size_t *len,
                       const uint8_t (*key)[64], size_t count) {
    struct sha512_input inputs[CHUNK];
    uint64_t expanded[CHUNK][8], r[CHUNK][8], k[CHUNK][8];
    uint8_t R[CHUNK][32];
    struct fractions points;
    for (size_t i = 0; i < count; i++) inputs[i] = (struct sha512_input){.first = key[i]};
    hash(expanded, inputs, count);
    for (size_t i = 0; i < count; i++) inputs[i] = (struct sha512_input){expanded[i] + 4, NULL, msg[i], len[i]};
    hash(r, inputs, count);
    for (size_t i = 0; i < count; i++) v->bignum_mod_n25519(r[i], 8, r[i]);

    for (size_t first = 0; first < count; first += LANES) {
        row *const rows = points.groups[first / LANES];
        spread(rows, (const uint8_t *)(r + first), sizeof *r, count - first);
        v->edwards25519_scalarmulbase_x8(rows, rows);
    }
    divide(v, &points, 2, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t point[8];
        get(point, points.groups[i / LANES], i % LANES, 8);
        v->edwards25519_encode(R[i], point);
        inputs[i].first = R[i], inputs[i].second = key[i] + 32;
    }

    hash(k, inputs, count);
    for (size_t i = 0; i < count; i++) {
        clamp(expanded[i]);
        v->bignum_mod_n25519(k[i], 8, k[i]);
        v->bignum_madd_n25519(sig[i] + 32, k[i], expanded[i], r[i]);
        COPY(sig[i], R[i], 32);
    }
}

void forge25519_ed25519_sign_batch(uint8_t (*sig)[64], const uint8_t *const *msg, const size_t *len,
                                   const uint8_t (*key)[64], size_t n) {
    const struct variant *v = current();
    const size_t wide = in_lanes(n, v->edwards25519_scalarmulbase_x8 && can_divide(v));
    for (size_t i = 0; i < wide; i += CHUNK)
        sign_chunk(v, sig + i, msg + i, len + i, key + i, at_most(wide - i, CHUNK));
    if (wide) v->wipe(GLUE_STACK + v->signing_stack);
    for (size_t i = wide; i < n; i++) forge25519_ed25519_sign(sig[i], msg[i], len[i], key[i]);
}

/* Signatures on their way through the lanes. One that fails a step gives up its lane. */
struct group {
    size_t count;
    uint8_t *ok[LANES];
    struct sha512_input inputs[LANES]; /* R, A and the message */
    struct equation equations[LANES];
};

/* Keeps those whose points both decode, and finds their k. */
static void decode_group(const struct variant *v, struct group *group) {
    alignas(64) row rows[17];
    CLEAR(rows, 8 * sizeof(row));
    for (size_t i = 0; i < group->count; i++) {
        put(rows, i, group->inputs[i].first, 4);
        put(rows + 4, i, group->inputs[i].second, 4);
    }
    v->edwards25519_decode_pair_x8(rows, rows);
    size_t kept = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (rows[16][i]) continue;
        group->ok[kept] = group->ok[i], group->inputs[kept] = group->inputs[i];
        group->equations[kept].S = group->equations[i].S;
        get(group->equations[kept].R, rows, i, 8);
        get(group->equations[kept++].A, rows + 8, i, 8);
    }
    group->count = kept;
    uint64_t digests[LANES][8];
    hash(digests, group->inputs, kept);
    for (size_t i = 0; i < kept; i++) v->bignum_mod_n25519(&group->equations[i].k, 8, digests[i]);
}

/* Returns a bit for each signature whose k has a half-size form. */
static unsigned halve([[maybe_unused]] struct quotient halves[LANES], [[maybe_unused]] const struct group *group) {
#if defined(__x86_64__)
    uint256 k[LANES];
    for (size_t i = 0; i < LANES; i++) k[i] = i < group->count ? group->equations[i].k : 0;
    return forge25519_half_size_lanes(halves, k) & ((1u << group->count) - 1);
#else
    __builtin_trap();
#endif
}

static void check_group(const struct variant *v, struct group *group) {
    alignas(64) struct { row a[4], A[8], r[4], R[8], s[4]; } terms;
    alignas(64) row sums[12];
    CLEAR(&terms, sizeof terms); /* what a spare lane makes of these is never read */
    struct quotient halves[LANES];
    const unsigned lanes = group->count < FEWEST ? 0 : halve(halves, group);
    for (size_t i = 0; i < group->count; i++) {
        struct equation *equation = &group->equations[i];
        struct short_equation shorter;
        if (!(lanes >> i & 1)) {
            *group->ok[i] = forge25519_holds(v, equation);
            continue;
        }
        forge25519_shorten(v, &shorter, equation, &halves[i]);
        put(terms.a, i, &shorter.a, 4), put(terms.A, i, equation->A, 8);
        put(terms.r, i, &shorter.r, 4), put(terms.R, i, equation->R, 8);
        put(terms.s, i, &shorter.s, 4);
    }
    if (lanes) v->edwards25519_scalarmultriple_x8(sums, terms.a, terms.A, terms.r, terms.R, terms.s);
    for (size_t i = 0; i < LANES; i++) {
        if (!(lanes >> i & 1)) continue;
        uint64_t sum[12];
        get(sum, sums, i, 12);
        *group->ok[i] = forge25519_is_identity(sum);
    }
}

static void verify_group(const struct variant *v, struct group *group) {
    if (group->count >= FEWEST) {
        decode_group(v, group);
        check_group(v, group);
        return;
    }
    for (size_t i = 0; i < group->count; i++) {
        const struct sha512_input *input = &group->inputs[i];
        *group->ok[i] = forge25519_ed25519_verify(input->message, input->length, input->first, input->second);
    }
}

int forge25519_ed25519_verify_batch(uint8_t *ok, const uint8_t *const *msg, const size_t *len,
                                    const uint8_t (*sig)[64], const uint8_t (*pub)[32], size_t n) {
    const struct variant *v = current();
    const size_t width = v->edwards25519_decode_pair_x8 && v->edwards25519_scalarmultriple_x8 ? LANES : 1;
    struct group group;
    for (size_t next = 0; next < n; verify_group(v, &group)) {
        for (group.count = 0; group.count < width && next < n; next++) {
            const size_t i = group.count;
            ok[next] = 0, group.ok[i] = ok + next;
            group.inputs[i] = (struct sha512_input){sig[next], pub[next], msg[next], len[next]};
            COPY(&group.equations[i].S, sig[next] + 32, 32);
            group.count += group.equations[i].S < GROUP_ORDER;
        }
    }
    int all = 1;
    for (size_t i = 0; i < n; i++) all &= ok[i];
    return all;
}
