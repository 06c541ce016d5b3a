"""The allow-list, all of it Armv8.0. Each form is taken to run in a time that its operands do not change."""

from forge25519.verify.arm import arithmetic, control, shuffles, transfers, vector

FORMS = arithmetic.FORMS | control.FORMS | transfers.FORMS | vector.FORMS | shuffles.FORMS
