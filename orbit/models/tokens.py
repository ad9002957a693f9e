"""Token counts without a tokenizer."""

import math
import re
from collections import deque

TEMPLATE_TOKENS = 40
"""What a chat template adds to a prompt, until the server's counts show more."""
_PIECE = re.compile(r"[A-Z]{2}|[A-Za-z][a-z]{0,7}|\n| (?=\d)|\S")


def _size(text: str) -> int:
    """Bytes predict tokens better than characters do outside English."""
    return len(text.encode(errors="replace"))


def fewest_tokens(text: str) -> int:
    """A count that no real tokenizer goes below, as tokens hardly ever span two words."""
    return len(text.split()) * 3 // 4


class TokenCounter:
    """Learns this model's bytes per token from the prompt sizes that the server reports."""

    def __init__(self) -> None:
        self._ratios: deque[float] = deque(maxlen=16)
        self._added = TEMPLATE_TOKENS

    def learn(self, prompt: str, tokens: int) -> None:
        # A short prompt is mostly chat template, and a ratio outside this range is no real count.
        if tokens >= 128 and 1.5 <= (ratio := _size(prompt) / tokens) <= 6:
            self._ratios.append(ratio)
        self._added += max(0, tokens - self.worst(prompt))

    def worst(self, prompt: str) -> int:
        """For a budget: also covers the template, and text full of digits or signs, each of them a token."""
        return max(self.at_most(prompt), len(_PIECE.findall(prompt))) + self._added

    def at_most(self, text: str) -> int:
        ratio = min(self._ratios.copy(), default=3.3)
        return math.ceil(_size(text) / (0.9 * min(ratio, 4.0)))

    def likely(self, text: str) -> int:
        ratios = self._ratios.copy() or [3.5]
        return math.ceil(_size(text) * len(ratios) / sum(ratios))
