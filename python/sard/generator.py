"""Generates tokens with a language model."""

import operator
import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import SupportsIndex

from sard import _native
from sard.errors import InvalidArgument
from sard.options import Path, SessionOptions, encode_path, native_options, snapshot
from sard.providers import Provider, choose_providers, device_of
from sard.run_options import RunOptions

Tokens = Iterable[SupportsIndex]


def _token_list(tokens: Tokens) -> list[int]:
    try:
        return [operator.index(token) for token in tokens]
    except TypeError as error:
        raise InvalidArgument(f"tokens must be a flat list of integer ids: {error}") from None


class Generator:
    """A decoder and its KV cache. It serves one turn at a time."""

    def __init__(
        self,
        path: Path,
        options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
    ) -> None:
        """The path is a decoder's file, or a folder as optimum or genai's builder writes it."""
        self._options = snapshot(options or SessionOptions())  # It owns any custom operators.
        native = native_options(self._options)
        native.set_device(device_of(choose_providers(providers, None)))
        self._native = _native.Generator(encode_path(path), native)
        self._turn = 0

    @property
    def context_length(self) -> int | None:
        """The most tokens of a sequence, if the model's folder says."""
        return self._native.context_length() or None

    def counters(self) -> dict[str, int]:
        """The work on a GPU so far, as for a session."""
        return self._native.counters()

    def generate(
        self,
        ids: Tokens,
        max_new_tokens: int,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        repetition_penalty: float = 1,
        seed: int | None = None,
        stop_tokens: Tokens | None = None,
        run_options: RunOptions | None = None,
    ) -> Iterator[int]:
        """Yields the tokens that follow `ids`, up to and including a stop token."""
        steps = self.generate_batch(
            [ids],
            max_new_tokens,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            repetition_penalty=repetition_penalty,
            seed=seed,
            stop_tokens=stop_tokens,
            run_options=run_options,
        )
        return (token for (token,) in steps if token is not None)

    def generate_batch(
        self,
        prompts: Iterable[Tokens],
        max_new_tokens: int,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        repetition_penalty: float = 1,
        seed: int | None = None,
        stop_tokens: Tokens | None = None,
        run_options: RunOptions | None = None,
    ) -> Iterator[list[int | None]]:
        """Yields each sequence's next token, or None for those that have ended."""
        self._native.start(
            [_token_list(prompt) for prompt in prompts],
            max_new_tokens,
            repetition_penalty,
            temperature,
            top_k,
            top_p,
            secrets.randbits(64) if seed is None else seed % 2**64,
            None if stop_tokens is None else _token_list(stop_tokens),
        )
        self._turn += 1
        return self._steps(self._turn, run_options)

    def _steps(self, turn: int, run_options: RunOptions | None) -> Iterator[list[int | None]]:
        while turn == self._turn:
            tokens = self._native.next(run_options)
            if not tokens:
                return
            yield [token if token >= 0 else None for token in tokens]
        raise InvalidArgument("this generator has begun another turn, which ended this one")
