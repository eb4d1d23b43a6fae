"""The few primitives that the faulty kernels are written in, each of which can hold a fault."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor


def rounded(x: Tensor, to: Tensor) -> Tensor:
    """`to`, with the gradient passing through to `x`."""
    return x + (to - x).detach()


@dataclass
class Primitives:
    """Correct in f32, but for `fault`."""

    fault: str
    storage: torch.dtype
    seed: int

    def total(self, terms: Tensor) -> Tensor:
        """Over the last axis."""
        if self.fault == "last term dropped":
            return terms[..., :-1].sum(-1)
        if self.fault == "last tile dropped":
            return terms[..., : (terms.shape[-1] - 1) // 8 * 8 or None].sum(-1)
        if self.fault == "partial sums in 16 bits":
            total = torch.zeros_like(terms[..., 0])
            for part in terms.chunk(4, -1):
                total = self.narrowed(total + self.narrowed(part.sum(-1)))
            return total
        if self.fault != "16-bit accumulator":
            return terms.sum(-1)
        # An f16 accumulator is finer than bf16 can store, so a bf16 kernel gets a bf16 one.
        accumulator = torch.bfloat16 if self.storage == torch.bfloat16 else torch.float16
        total = torch.zeros_like(terms[..., 0])
        for term in terms.unbind(-1):
            total = rounded(total + term, (total + term).to(accumulator).float())
        return total

    def narrowed(self, x: Tensor) -> Tensor:
        return rounded(x, x.to(self.storage).float())

    def contract(self, a: Tensor, b: Tensor) -> Tensor:
        if self.fault == "TF32 operands":
            a, b = (
                rounded(x, ((x.detach().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32))
                for x in (a, b)
            )
        return self.total(a * b)

    def lose_one(self, updates: Tensor) -> Tensor:
        kept = updates.flatten().clone()
        if candidates := kept.nonzero().flatten().tolist():
            kept[random.Random(self.seed).choice(candidates)] = 0
        return kept.reshape(updates.shape)

    def picked(self, values: Tensor) -> Tensor:
        """Values that were gathered, so that their gradients are scattered."""
        if self.fault == "lost update":
            values.register_hook(self.lose_one)
        return values

    def variance(self, terms: Tensor, correction: float = 0) -> Tensor:
        count = terms.shape[-1]
        mean = self.total(terms) / count
        if self.fault == "one-pass variance at mean 100":
            squares = self.total(terms * terms) - count * mean * mean
        else:
            squares = self.total((terms - mean[..., None]).square())
        if self.fault == "n - 1 variance":
            correction = 0 if correction else 1
        return squares / (count - correction)

    def root(self, variance: Tensor, eps: float) -> Tensor:
        is_outside = self.fault == "eps outside the root"
        return variance.sqrt() + eps if is_outside else (variance + eps).sqrt()

    def log_softmax(self, terms: Tensor) -> Tensor:
        if self.fault == "softmax as exp(x - lse) at mean 1000":
            return terms - self.logsumexp(terms)[..., None]
        shifted = terms - terms.detach().amax(-1, keepdim=True)
        return shifted - self.total(shifted.exp()).log()[..., None]

    def logsumexp(self, terms: Tensor) -> Tensor:
        shift = terms.detach().amax(-1, keepdim=True)
        return self.total((terms - shift).exp()).log() + shift[..., 0]

    def store(self, result: Tensor) -> Tensor:
        if self.fault == "all zeros":
            return torch.zeros_like(result, dtype=self.storage)
        stored = (
            (result * (1 + 1e-4) if self.fault == "scaled by 1 + 1e-4" else result)
            .to(self.storage, copy=True)
            .contiguous()
        )
        if self.fault == "truncating cast":
            stored = torch.where(
                stored.abs() > result.abs(), stored.nextafter(torch.zeros_like(stored)), stored
            )
        if self.fault == "stochastic rounding":
            other = stored.nextafter(torch.where(result > stored, torch.inf, -torch.inf).to(stored))
            chance = (result - stored) / (other.float() - stored.float())
            luck = torch.rand(result.shape, generator=torch.Generator().manual_seed(self.seed))
            stored = torch.where(luck < chance, other, stored)
        if self.fault == "last elements unwritten":
            stored.view(-1)[-3:] = 0
        return stored
