"""Bugs from public reports, restated. Each function is right on its spec in reports.json."""

import torch
from torch.nn import functional


def as_if_contiguous(x):
    """What a kernel sees if it takes the data pointer and the shape alone."""
    room = x.untyped_storage().nbytes() // x.itemsize - x.storage_offset()
    memory = x.as_strided((room,), (1,))
    return functional.pad(memory, (0, max(x.numel() - room, 0)))[: x.numel()].view(x.shape)


def convolution(data, weight):
    return functional.conv2d(data, weight)


def convolution_backward(incoming, data, weight):
    return (
        torch.nn.grad.conv2d_input(data.shape, as_if_contiguous(weight), incoming),
        torch.nn.grad.conv2d_weight(data, weight.shape, incoming),
    )


def mix(a, b):
    return a * as_if_contiguous(b)


def log_softmax_of_rows(data):
    """It checks the last stride, and takes the one before for that of every row."""
    data = data if data.stride(-1) == 1 else data.contiguous()
    rows, stride = data.shape[0] * data.shape[1], data.stride(1)
    flat = data.as_strided((rows, data.shape[2]), (stride, 1))
    return flat.log_softmax(-1).view(data.shape)


def losses(data, dim):
    return data.logsumexp(dim)


def losses_backward(incoming, data, dim):
    return as_if_contiguous(incoming)[:, None] * data.softmax(dim)


def attention(query, key, value):
    return functional.scaled_dot_product_attention(query, key, value)


def attention_backward(incoming, *inputs):
    """It makes the last axis contiguous, and assumes the rest."""
    incoming = as_if_contiguous(incoming if incoming.stride(-1) == 1 else incoming.contiguous())
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(attention(*leaves), leaves, incoming)
