"""Seeded choices of shapes and values."""

import math
import random
from collections.abc import Callable
from typing import Any

import torch


class Draw:
    """`size` scales the shapes: 1 gives a few hundred elements. `plain` leaves out the odd ones."""

    def __init__(self, seed: int, size: int, *, plain: bool = False) -> None:
        self.choices = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.size = size
        self.plain = plain

    def length(self, least: int, most: int) -> int:
        return self.choices.randint(least, most * self.size)

    def pair(self, least: int, most: int) -> list[int]:
        return [self.choices.randint(least, most) for _ in range(2)]

    def flag(self) -> bool:
        return self.choices.random() < 0.5

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float64)

    def uniform(self, *shape: int) -> torch.Tensor:
        return torch.rand(shape, generator=self.generator, dtype=torch.float64)

    def values(self, *shape: int) -> torch.Tensor:
        """Mostly normal; otherwise a kind whose roundings do not average out."""
        kinds: list[Callable[[], torch.Tensor]] = [
            lambda: self.uniform(*shape),
            lambda: torch.full(shape, self.choices.uniform(0.05, 2), dtype=torch.float64),
            lambda: self.normal(*shape).flatten().sort().values.reshape(shape),
            lambda: 10 + self.normal(*shape) / 10,
            lambda: (2 * self.normal(*shape)).round(),
            lambda: self.normal(*shape) / 1000,
        ]
        if self.plain or self.choices.random() < 0.6:
            return self.normal(*shape)
        return self.choices.choice(kinds)()

    def coordinates(self, spread: float, *shape: int) -> torch.Tensor:
        """Sometimes in quarters, which land exactly on pixel edges."""
        values = spread * self.normal(*shape)
        return (
            (4 * values).round() / 4 if not self.plain and self.choices.random() < 0.2 else values
        )

    def images(self, channels: int) -> torch.Tensor:
        return self.values(
            self.choices.randint(1, 2), channels, self.length(5, 7), self.length(5, 7)
        )

    def one_of(self, *options: Any) -> Any:
        return self.choices.choice(options)

    def rarely(self, chance: float) -> bool:
        return not self.plain and self.choices.random() < chance

    def extent(self, most: int) -> int:
        """Now and then an axis of one element, or of none."""
        return self.one_of(0, 1, 1, 1, 1) if self.rarely(0.1) else self.length(2, most)

    def shape(self, least_rank: int = 0) -> list[int]:
        """One axis, in any place, is long."""
        if least_rank == 0 and self.rarely(0.02):
            return []
        rank = self.choices.randint(max(least_rank, 2 if self.plain else 1), 4)
        shape = [self.extent(40), *(min(self.extent(3), 6) for _ in range(rank - 1))]
        self.choices.shuffle(shape)
        return shape

    def axis(self, shape: list[int]) -> int:
        rank = max(len(shape), 1)
        return self.choices.randrange(-rank, rank)

    def indices(self, count: int, *shape: int) -> torch.Tensor:
        return torch.randint(max(count, 1), shape, generator=self.generator)

    def spoiled(self, values: torch.Tensor) -> torch.Tensor:
        """Now and then with some NaN, or infinities of one sign."""
        if not self.rarely(0.1):
            return values
        where = self.uniform(*values.shape) < self.one_of(0.02, 0.3)
        return values.masked_fill(where, self.one_of(math.nan, math.inf, -math.inf, -math.inf))

    def data(self, *shape: int) -> torch.Tensor:
        return self.spoiled(self.values(*shape))
