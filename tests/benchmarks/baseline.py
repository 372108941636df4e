"""What a competent user writes from the PyTorch tutorials. It needs torch, torchvision and timm.

A `DataLoader` with per-image transforms feeds the stock timm model, and a derived method trains
its own parent. The test split is scored once, with the best validation epoch's weights.
"""

import copy
import os

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.metrics import balanced_accuracy_score
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision import transforms as T

GPU_LOADERS = min(8, os.cpu_count())  # on a CPU, loader processes would take the training's cores


class Images(Dataset):
    def __init__(self, images, labels, steps):
        self.images, self.labels = images, labels.reshape(-1).astype(np.int64)
        normalise = T.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
        self.transform = T.Compose([*steps, T.ToTensor(), normalise])

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def transforms(augment, side):
    flips = [T.RandomHorizontalFlip(), T.RandomVerticalFlip()]
    if augment == "flips":
        return flips, []
    zoom = T.Resize(round(side * 264 / 224))
    rest = [T.RandomRotation(10), T.ColorJitter(0.2, 0.2, 0.2, 0.2)]
    return [zoom, T.RandomCrop(side), *flips, *rest], [zoom, T.CenterCrop(side)]


def train(config, data):
    """The best validation score, and that epoch's test score if `config["final"]`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    on_gpu, method = device.type == "cuda", config["method"]
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(config["seed"])
    training, plain = transforms(config["augment"], data["train_images"].shape[1])
    labels = data["train_labels"].reshape(-1)
    counts = torch.tensor(np.bincount(labels), dtype=torch.float32)
    log_prior = (counts / counts.sum()).log().to(device)

    def loader(split, steps, **options):
        images = Images(data[f"{split}_images"], data[f"{split}_labels"], steps)
        if on_gpu:
            options |= {"num_workers": GPU_LOADERS, "pin_memory": True, "persistent_workers": True}
        return DataLoader(images, config["batch_size"], **options)

    def forward(images):
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
            return model(images.to(device, non_blocking=True)).float()

    @torch.no_grad()
    def score(batches, offset=0):
        model.eval()
        predicted = torch.cat([(forward(images) + offset).argmax(1) for images, _ in batches])
        return balanced_accuracy_score(batches.dataset.labels, predicted.cpu())

    def fit(batches, parameters, lr, offset=0, frozen=False):
        optimizer = torch.optim.Adam(parameters, lr, weight_decay=config["weight_decay"])
        best = -1
        for _ in range(config["epochs"]):
            model.train(not frozen)
            for images, targets in batches:
                optimizer.zero_grad()
                F.cross_entropy(forward(images) + offset, targets.to(device)).backward()
                optimizer.step()
            if (now := score(validation)) > best:
                best, kept = now, copy.deepcopy(model.state_dict())
        model.load_state_dict(kept)
        return best

    model = timm.create_model(config["model"], config["pretrained"], num_classes=len(counts)).to(
        device
    )
    validation, shuffled = loader("val", plain), loader("train", training, shuffle=True)
    best = fit(
        shuffled, model.parameters(), config["lr"], log_prior * (method == "balanced_softmax")
    )
    offset = 0
    if method == "posthoc_la":
        offset = -config["tau"] * log_prior
        best = score(validation, offset)
    if method == "crt":
        model.requires_grad_(False).reset_classifier(len(counts))
        sampler = WeightedRandomSampler(
            counts[labels.tolist()] ** -config["sampling_power"], len(labels)
        )
        head, lr = model.to(device).get_classifier(), config["lr"] * config["lr_scale"]
        best = fit(loader("train", training, sampler=sampler), head.parameters(), lr, frozen=True)
    return {
        "objective": best,
        "score": score(loader("test", plain), offset) if config["final"] else None,
    }
