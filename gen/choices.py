"""The decisions that lowering leaves to a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Decision:
    """One question that lowering asked, in which block, and the answer it got."""

    block: str
    options: tuple[str, ...]
    default: str
    answer: str


@dataclass
class Choices:
    """Answers from a plan, and a record of what was asked, which is the space that a search explores.

    A key is a topic ("multiply") or a topic at one place ("ladder.AA.multiply"). A place without an
    answer takes the topic's, and a topic without one takes its first option.
    """

    answers: Mapping[str, str]
    block: str = ""
    place: str = ""
    asked: dict[str, Decision] = field(default_factory=dict)

    def overall(self, topic: str, options: Sequence[str]) -> str:
        """The answer for the whole routine."""
        return self._answer(topic, "", options, options[0])

    def pick(self, topic: str, options: Sequence[str], detail: str = "") -> str:
        """The answer at the current place, or else for the whole routine."""
        return self._answer(self._key(detail, topic), self.block, options, self.overall(topic, options))

    def here(self, topic: str, options: Sequence[str], detail: str = "") -> str:
        """The answer to a question that makes no sense for a whole routine."""
        return self._answer(self._key(detail, topic), self.block, options, options[0])

    def _key(self, *parts: str) -> str:
        return ".".join(filter(None, (self.block, self.place, *parts)))

    def _answer(self, key: str, block: str, options: Sequence[str], default: str) -> str:
        answer = self.answers.get(key, default)
        if answer not in options:  # meant for another engine
            answer = default
        if len(options) > 1:
            self.asked[key] = Decision(block, tuple(options), default, answer)
        return answer
