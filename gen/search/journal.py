"""What a tuning run keeps on disk as it goes, so that a killed one loses nothing."""

from pathlib import Path

from forge25519.gen.files import install
from forge25519.gen.history import History, Point, history_name, load_history
from forge25519.gen.plan import Plan, load_plan

MOST_POINTS = 2000


class Journal:
    """One kernel's history, and its best plan so far, which is unproved, so `generate` ignores it."""

    def __init__(self, folder: Path, kernel: str, *, fresh: bool) -> None:
        self._folder, self._kernel = folder, kernel
        self._best = folder / f"{kernel}.resume.json"
        self._history = None if fresh else load_history(folder, kernel)
        self.resumed = load_plan(self._best) if self._best.exists() and not fresh else None
        self.points = list(self._history.points if self._history else ())
        self._earlier = self.points[-1].seconds if self.points else 0.0

    def record(self, plan: Plan, point: Point, judged: str) -> None:
        """Save a better plan. Figures from another judge do not compare, so its history is dropped."""
        if self._history and self._history.judged != judged:
            self.points, self._earlier = [], 0.0
        if self.points and self._earlier + point.seconds < self.points[-1].seconds - 0.001:
            self._earlier = self.points[-1].seconds  # the search has begun again on another worker
        if len(self.points) >= MOST_POINTS:
            del self.points[1::2]
        self.points.append(point.model_copy(update={"seconds": round(self._earlier + point.seconds, 3)}))
        self._history = History(judged=judged, points=tuple(self.points))
        files = {self._best.name: plan.to_bytes(), history_name(self._kernel): self._history.to_bytes()}
        install(self._folder, files)

    def finish(self) -> None:
        """Forget the best plan, now that it is installed or refuted."""
        self._best.unlink(missing_ok=True)
