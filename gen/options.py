"""What a user may ask of the code beyond its formula and its model."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from forge25519.gen.figures import score

Goal = Literal["both", "latency", "throughput"]


def _names(value: object) -> object:
    """Read "r15, RBX" or a list of such texts as rbx and r15."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple | set | frozenset) or not all(isinstance(t, str) for t in texts):
        return value
    return sorted(set(" ".join(texts).lower().replace(",", " ").replace("%", "").split()) - {"none"})


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class Options(BaseModel):
    """The code leaves the `reserve`d registers alone, and needs no CPU feature but `features`.

    With a `seed`, saved plans are passed over for a fresh search.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    reserve: Names = ()
    frame_pointer: bool = False
    features: Names | None = None
    goal: Goal = "both"
    seed: int | None = None

    def score(self, figures: Sequence[float]) -> float:
        """What a search makes small, of a latency and a throughput or of a lone figure."""
        return score({"both": figures, "latency": figures[:1], "throughput": figures[-1:]}[self.goal])

    def arguments(self) -> list[str]:
        """The same on the command line of `generate`."""
        return [
            *["--reserve", ",".join(self.reserve)] * bool(self.reserve),
            *["--frame-pointer"] * self.frame_pointer,
            *["--features", ",".join(self.features or ["none"])] * (self.features is not None),
            *["--goal", self.goal] * (self.goal != "both"),
            *["--seed", str(self.seed)] * (self.seed is not None),
        ]


NO_OPTIONS = Options()
