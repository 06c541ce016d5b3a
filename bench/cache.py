"""Build products kept for each user, named by a hash of what went into them."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from platformdirs import user_cache_path

from forge25519.verify.errors import InputError


def cached_file(name: str, ingredients: Iterable[bytes], build: Callable[[Path], None]) -> Path:
    """Return the file made from these ingredients, calling `build(path)` in a scratch folder if it is new."""
    key = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in ingredients)).hexdigest()
    folder = user_cache_path("forge25519")
    product = folder / f"{key[:20]}-{name}"
    try:
        if not product.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                build(Path(scratch, name))
                Path(scratch, name).replace(product)
    except OSError as error:
        raise InputError(
            f"cannot write to the cache {folder}: {error.strerror}; set XDG_CACHE_HOME to a writable folder"
        ) from error
    return product
