"""DINOv2-small on the middle of a 128-pixel patch of AMi-Br, where the mitotic figure lies."""

from torch import Tensor, nn
from torchvision.transforms.v2 import functional as F
from transformers import AutoModel

CROP, SIDE = 40, 112


class Cropped(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained("facebook/dinov2-small")

    def forward(self, images: Tensor) -> Tensor:
        return self.encoder(F.resize(F.center_crop(images, [CROP]), [SIDE])).pooler_output


def build() -> nn.Module:
    return Cropped()
