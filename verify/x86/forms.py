"""The allow-list. Every form here is taken to run in a time that does not depend on its operands."""

from forge25519.verify.x86 import arithmetic, control, shifts, vector

SCALAR = arithmetic.FORMS | shifts.FORMS | control.FORMS
VECTOR = vector.FORMS
