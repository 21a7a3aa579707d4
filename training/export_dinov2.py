"""Write the stock DINOv2-small as ONNX, for `calliindex benchmark recognition --dinov2`.

Oquab et al. (2023), "DINOv2: Learning robust visual features without supervision"; Apache-2.0.
It needs torch, transformers and onnxscript, and downloads facebook/dinov2-small.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import Dinov2Model


class ClassToken(nn.Module):
    """(n, 3, side, side) normalised pixels to (n, 384); the side is any multiple of 14."""

    def __init__(self) -> None:
        super().__init__()
        self.model = Dinov2Model.from_pretrained("facebook/dinov2-small")

    def forward(self, pixels: Tensor) -> Tensor:
        token: Tensor = self.model(pixels).pooler_output
        return token


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.export_dinov2", description=__doc__)
    parser.add_argument("out", type=Path, help="the ONNX file to write")
    side = 14 * torch.export.Dim("patches", min=2, max=36)
    torch.onnx.export(
        ClassToken().eval(),
        (torch.zeros(2, 3, 112, 112),),
        parser.parse_args().out,
        input_names=["pixels"],
        output_names=["embeddings"],
        dynamic_shapes=({0: torch.export.Dim("images"), 2: side, 3: side},),
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    main()
