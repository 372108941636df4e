"""MedMNIST's ResNet-18 for 28-pixel images, whose first layers keep the full resolution."""

import timm
from torch import nn


def build() -> nn.Module:
    resnet = timm.create_model("resnet18", num_classes=0)
    resnet.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
    resnet.maxpool = nn.Identity()
    # MedMNIST keeps PyTorch's starting weights, which timm replaces with its own.
    for layer in resnet.modules():
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
            layer.reset_parameters()
    return resnet
