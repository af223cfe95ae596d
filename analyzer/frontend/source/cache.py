"""Trees, traces and reports on disk, keyed by content and by the code that made them."""

import contextlib
import hashlib
import os
import zlib
from pathlib import Path

from prefixlint.analyzer import VERSION

MAX_CACHE_BYTES = 200_000_000


def default_folder() -> Path:
    import platformdirs  # Slow to import, and not every run uses the cache.

    return Path(os.environ.get("PREFIXLINT_CACHE_DIR") or platformdirs.user_cache_path("prefixlint"))


class Cache:
    """Entries are compressed data: zlib's checksum shows damage, and loading one runs nothing."""

    def __init__(self, folder: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self.folder = os.path.join(folder, "facts")
        self.max_bytes = max_bytes
        self.grew = False
        own = sorted(Path(__file__).parents[2].rglob("*.py"))
        self.version = hashlib.sha256(b"".join([VERSION.encode(), *(path.read_bytes() for path in own)]))

    def _entry(self, text: str) -> str:
        digest = self.version.copy()
        digest.update(text.encode(errors="surrogatepass"))
        return f"{self.folder}/{digest.hexdigest()}"

    def get(self, text: str) -> bytes | None:
        try:
            with open(self._entry(text), "rb", buffering=0) as file:
                return zlib.decompress(file.read())
        except (OSError, zlib.error):
            return None

    def put(self, text: str, facts: bytes) -> None:
        """A cache that cannot be written costs time only."""
        with contextlib.suppress(OSError):
            if not self.grew:
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
            with open(f"{self.folder}/{os.urandom(8).hex()}", "xb") as file:
                file.write(zlib.compress(facts, 1))
            os.replace(file.name, self._entry(text))
            self.grew = True

    def prune(self) -> None:
        """Drop the oldest entries past the size limit."""
        if not self.grew:
            return
        with contextlib.suppress(OSError):  # Another run may be pruning too.
            entries = [(entry.stat(), entry.path) for entry in os.scandir(self.folder)]
            total = 0
            for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += stat.st_size
                if total > self.max_bytes:
                    os.unlink(path)
