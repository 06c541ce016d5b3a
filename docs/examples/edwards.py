"""Point formulas for edwards25519, -x^2 + y^2 = 1 + d x^2 y^2, in extended coordinates (X : Y : Z : T).

forge25519 generate --source docs/examples/edwards.py --out build
"""

from forge25519.gen.dsl import Fe, P, invert, kernel

D = -121665 * pow(121666, -1, P)


@kernel
def edwards_add(X1: Fe, Y1: Fe, Z1: Fe, T1: Fe, X2: Fe, Y2: Fe, Z2: Fe, T2: Fe) -> tuple[Fe, Fe, Fe, Fe]:
    """The sum of any two points."""
    A, B = (Y1 - X1) * (Y2 - X2), (Y1 + X1) * (Y2 + X2)
    C, ZZ = 2 * D * T1 * T2, 2 * Z1 * Z2
    E, F, G, H = B - A, ZZ - C, ZZ + C, B + A
    return E * F, G * H, F * G, E * H


@kernel
def edwards_affine(X: Fe, Y: Fe, Z: Fe) -> tuple[Fe, Fe]:
    """The coordinates x = X/Z and y = Y/Z."""
    reciprocal = invert(Z)
    return X * reciprocal, Y * reciprocal
