"""X25519 (RFC 7748, section 5), with two ladders that compute the same coordinates.

Clamping clears bits 2, 1 and 0, so the last three rounds only double. Each ladder therefore runs
rounds 254 to 3 and returns the point to be doubled. Invariants use the RFC's variables as they
stand at the top of round t.
"""

from collections.abc import Callable

from forge25519.gen.dsl import U256, Bit, Fe, Kernel, Round, cswap, invert, kernel, repeat, select

A24 = 121666  # (486662 + 2) / 4; the RFC's a24 is one less because it adds AA where we add BB
FULL_ROUNDS, DOUBLING_ROUNDS = range(254, 2, -1), range(2, -1, -1)
X_TO_DOUBLE, Z_TO_DOUBLE = "ite(swap ^ k_t, x_3, x_2)", "ite(swap ^ k_t, z_3, z_2)"


def clamped(scalar: U256) -> U256:
    """The scalar as the RFC decodes it."""
    return scalar & (2**255 - 8) | 2**254


def double(A: Fe, B: Fe) -> tuple[Fe, Fe]:
    """Twice the point (x : z), from A = x + z and B = x - z."""
    AA, BB = A**2, B**2
    E = AA - BB
    F = BB + A24 * E
    x_double, z_double = AA * BB, E * F
    return x_double, z_double


def double_and_add(swap: Bit, x_1: Fe, x_2: Fe, z_2: Fe, x_3: Fe, z_3: Fe) -> tuple[Fe, Fe, Fe, Fe]:
    """Twice (x_2 : z_2), or twice (x_3 : z_3) if `swap` is set, and then the sum of the two."""
    A, B = x_2 + z_2, x_2 - z_2
    C, D = x_3 + z_3, x_3 - z_3
    DA, CB = D * A, C * B
    S, T = DA + CB, DA - CB
    TT = T**2
    # The sum is symmetric in the two points, so only the doubling needs the swap.
    As, Bs = select(swap, C, A), select(swap, D, B)
    x_double, z_double = double(As, Bs)
    x_sum, z_sum = S**2, x_1 * TT
    return x_double, z_double, x_sum, z_sum


def three_level_ladder(k: U256, x_1: Fe, rounds: range = FULL_ROUNDS) -> tuple[Fe, Fe]:
    """The RFC's ladder: the fewest multiplications, in three dependent levels."""

    def ladder(t: Round, x_2: Fe, z_2: Fe, x_3: Fe, z_3: Fe, last_bit: Bit) -> tuple[Fe | Bit, ...]:
        """One Montgomery ladder step."""
        k_t = k[t]
        swap = last_bit ^ k_t
        return *double_and_add(swap, x_1, x_2, z_2, x_3, z_3), k_t

    invariant = {name: name for name in ("x_1", "x_2", "z_2", "x_3", "z_3")}
    x_2, z_2, x_3, z_3, swap = repeat(rounds, ladder, 1, 0, x_1, 1, Bit.of(0), invariant=invariant)
    return select(swap, x_3, x_2), select(swap, z_3, z_2)


def two_level_ladder(k: U256, x_1: Fe) -> tuple[Fe, Fe]:
    """A ladder for eight lanes: more multiplications, in two dependent levels.

    The RFC's third level multiplies by x_1 and by a24. Here the state also holds the last sum times
    x_1, (xx : zx), and a24 enters through a product of its own. Suffix s marks the point about to
    be doubled and u the other; `swap` says that s is the last sum.
    """

    def ladder(
        t: Round, xs: Fe, zs: Fe, xu: Fe, zu: Fe, xx: Fe, zx: Fe, swap: Bit, k_t: Bit
    ) -> tuple[Fe | Bit, ...]:
        """One Montgomery ladder step."""
        k_next = k[t - 1]
        swap_next = k_t ^ k_next
        As, Bs = xs + zs, xs - zs
        Au, Bu = xu + zu, xu - zu
        Cx, Dx = xx + zx, xx - zx
        A, B = select(swap, Au, As), select(swap, Bu, Bs)
        z4, x4a = 4 * zs, 4 * A24 * xs

        AA, BB, E, aE = As**2, Bs**2, z4 * xs, x4a * zs
        AuBs, BuAs, CBx, DAx = Au * Bs, Bu * As, Cx * B, Dx * A

        CB, DA = cswap(swap, AuBs, BuAs)
        S, T, Sx, Tx = CB + DA, CB - DA, CBx + DAx, CBx - DAx
        F = BB + aE

        xs_next, xu_next = cswap(swap_next, AA * BB, S * S)
        zs_next, zu_next = cswap(swap_next, E * F, T * Tx)
        xx_next, zx_next = S * Sx, Tx * Tx
        return xs_next, zs_next, xu_next, zu_next, xx_next, zx_next, swap_next, k_next

    invariant = {
        "xs": X_TO_DOUBLE,
        "zs": Z_TO_DOUBLE,
        "xu": "ite(swap ^ k_t, x_2, x_3)",
        "zu": "ite(swap ^ k_t, z_2, z_3)",
        "xx": "x_1 * x_3",
        "zx": "x_1 * z_3",
    }
    one = Bit.of(1)  # bit 254, which clamping sets
    x_2, z_2, *_ = repeat(FULL_ROUNDS, ladder, x_1, 1, 1, 0, x_1**2, x_1, one, one, invariant=invariant)
    return x_2, z_2


def doubling(t: Round, x: Fe, z: Fe) -> tuple[Fe, Fe]:
    """One doubling, for a scalar bit that clamping cleared."""
    A, B = x + z, x - z
    return double(A, B)


def x25519(ladder: Callable[[U256, Fe], tuple[Fe, Fe]]) -> Kernel:
    """The whole function around one of the ladders."""

    def curve25519_x25519(scalar: U256, point: U256) -> Fe:
        """res := X25519(scalar, point), as in RFC 7748

        The scalar is clamped and bit 255 of the point is ignored. Points on the twist and
        coordinates of p or more are accepted. The point at infinity gives 0; the caller checks for it.
        """
        k = clamped(scalar)
        u = point & (2**255 - 1)
        x_1 = u.mod_p()
        x, z = repeat(
            DOUBLING_ROUNDS, doubling, *ladder(k, x_1), invariant={"x": X_TO_DOUBLE, "z": Z_TO_DOUBLE}
        )
        z_inverse = invert(z)
        res: Fe = x * z_inverse
        return res

    return kernel(curve25519_x25519)
