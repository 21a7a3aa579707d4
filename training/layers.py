"""The layers that the networks share."""

from torch import Tensor, nn
from torch.nn import functional


def unit(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def rectified(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(unit(inputs, outputs, stride, size), nn.ReLU())


class Residual(nn.Module):
    """He et al., 2016. It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = unit(width, width), unit(width, width)
        nn.init.zeros_(self.second.get_parameter("1.weight"))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.second(functional.relu(self.first(x))))


def stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    """Halve the resolution, then refine."""
    refining = (Residual(outputs) for _ in range(blocks))
    return nn.Sequential(unit(inputs, outputs, 2), nn.ReLU(), *refining)


def enlarged(x: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(x, scale_factor=2.0)
    return doubled
