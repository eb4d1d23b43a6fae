"""A GPT-2 block and a ResNet-18 block with their real weights: each must pass against itself, and
fail with a planted fault. It downloads the two models."""

import argparse
import contextlib
import copy
import importlib
import io
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from consistency_check import CouldNotTest, assert_consistent
from crashes import is_crash
from torch import Tensor, nn

Block = tuple[nn.Module, Tensor, Callable[[Any], None]]
"""With an input from the layers before it, and what plants a fault in it."""


def gpt2_block() -> Block:
    transformers = importlib.import_module("transformers")
    model = transformers.AutoModel.from_pretrained("openai-community/gpt2").eval()
    text = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")(
        "Rounding is not a bug, but this is.", return_tensors="pt"
    )

    def forget_the_scale(block: Any) -> None:
        block.attn.scale_attn_weights, block.attn.scaling = False, 1.0

    return model.h[1], model(**text, output_hidden_states=True).hidden_states[1], forget_the_scale


def resnet_block() -> Block:
    file = importlib.import_module("huggingface_hub").hf_hub_download(
        "timm/resnet18.a1_in1k", "model.safetensors"
    )
    model = importlib.import_module("torchvision.models").resnet18().eval()
    model.load_state_dict(importlib.import_module("safetensors.torch").load_file(file))
    stem = nn.Sequential(model.conv1, model.bn1, model.relu, model.maxpool, model.layer1)

    def pad_wrongly(block: Any) -> None:
        block.conv2.padding_mode = "replicate"

    return model.layer2[0].train(), stem(torch.randn(2, 3, 48, 48)), pad_wrongly


def verdict(fast: nn.Module, plain: nn.Module, x: Tensor, seed: int) -> tuple[str, float]:
    start = time.perf_counter()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            report = assert_consistent(fast, reference=plain, inputs=[x], seeds=seed)
        outcome = f"passes ({report['cases'][0]['tolerance']})"
    except AssertionError as failure:
        outcome = "crashes" if is_crash(failure) else "fails"
    except CouldNotTest as problem:
        outcome = str(problem).splitlines()[-1]
    return outcome, time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["CONSISTENCY_CHECK"] = options.tool
    torch.manual_seed(options.seed)

    holds = True
    print(
        "| block | dtype | against itself | seconds | with a fault | seconds |\n"
        "|---|---|---|--:|---|--:|"
    )
    for name, (block, x, plant) in {"ResNet-18": resnet_block(), "GPT-2": gpt2_block()}.items():
        for dtype in (torch.float32, torch.bfloat16):
            plain, faulty = (copy.deepcopy(block).to(dtype) for _ in range(2))
            plant(faulty)
            own, planted = (
                verdict(fast, plain, x.detach().to(dtype), options.seed) for fast in (plain, faulty)
            )
            holds &= own[0] == "passes (derived)" and planted[0] == "fails"
            print(
                f"| {name} | {dtype} | {own[0]} | {own[1]:.0f} | {planted[0]} | {planted[1]:.0f} |",
                flush=True,
            )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
