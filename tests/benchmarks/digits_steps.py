"""Why `erm` scores so differently on long-tailed digits at a learning rate of 3e-4.

python -m tests.benchmarks.digits_steps trains a plain torch loop that shares only its images with
Evenhand, and changes one detail at a time.
"""

import numpy as np
import timm
import torch
from sklearn.metrics import balanced_accuracy_score
from torch.nn import functional as F

from evenhand.trainables.config import Task
from evenhand.trainables.data.task import load_task

SEEDS = 3
DETAILS = {
    "as in Evenhand": {},
    "twice the steps": {"batch_size": 64},
    "each block's last norm starts at 1": {"zero_init_last": False},
    "a learning rate of 3e-3": {"lr": 3e-3},
}


def tensors(split):
    images = torch.from_numpy(split.pixels[split.rows]).permute(0, 3, 1, 2) / 255
    images = F.interpolate(images, 28, mode="bilinear").expand(-1, 3, -1, -1)
    return (images - 0.45) / 0.225, torch.from_numpy(split.labels)


def best_test_score(data, seed, batch_size=128, lr=3e-4, **options):
    torch.manual_seed(seed)
    slim = {"channels": (16, 32, 64, 128), "stem_width": 16, "num_classes": 10}
    model = timm.create_model("resnet10t", **slim, **options)
    optimizer, (images, labels), scores = torch.optim.Adam(model.parameters(), lr), data[0], []
    for _ in range(15):
        model.train()
        for batch in torch.randperm(len(labels)).tensor_split(-(-len(labels) // batch_size)):
            optimizer.zero_grad()
            F.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            model.eval()
            scores.append([balanced_accuracy_score(y, model(x).argmax(1)) for x, y in data[1:]])
    return max(scores, key=lambda pair: pair[0])[1]


if __name__ == "__main__":
    torch.set_num_threads(1)
    task = load_task(Task("digits", imbalance=20))[0]
    data = [tensors(task.splits[name]) for name in ("train", "val", "test")]
    print(f"{len(task.train)} training images. Test balanced accuracy by seed:")
    for name, changes in DETAILS.items():
        scores = [100 * best_test_score(data, seed, **changes) for seed in range(SEEDS)]
        print(f"  {name}: {np.round(scores, 1)}", flush=True)
