"""The encoder of Doerrich et al.: normalised 28-pixel images are padded with zeros to 224."""

import timm
from torch import nn


def build() -> nn.Module:
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
    return nn.Sequential(nn.ZeroPad2d((224 - 28) // 2), resnet)
