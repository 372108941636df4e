"""A lab's own PyTorch script, which `fit` makes a method: `function: train.py:fit`."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


def build_network(classes):
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(8),
        nn.Conv2d(3, 16, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 8 * 8, classes),
    )


def train_epoch(model, loader, optimizer, smoothing):
    model.train()
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(images), labels, label_smoothing=smoothing)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def training(data, classes, epochs, lr=1e-3, smoothing=0.1):
    """Yields the model after each epoch."""
    model = build_network(classes)
    optimizer = torch.optim.AdamW(model.parameters(), lr=lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    loader = DataLoader(data, batch_size=32, shuffle=True)
    for _ in range(epochs):
        train_epoch(model, loader, optimizer, smoothing)
        schedule.step()
        yield model.eval()


@torch.no_grad()
def accuracy(model, data):
    right = 0
    for images, labels in DataLoader(data, batch_size=256):
        right += (model(images).argmax(1) == labels).sum().item()
    return right / len(data)


def predict(model, images):
    return torch.cat([model(batch).softmax(1) for batch in DataLoader(images.dataset, 256)])


def fit(train, val, params, seed):
    for model in training(train.dataset, len(train.classes), train.epochs, **params):
        yield lambda images, model=model: predict(model, images)


def main():
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32)[:, None].expand(-1, 3, -1, -1)
    data = TensorDataset(images, torch.tensor(digits.target))
    train, val = random_split(data, [0.8, 0.2])
    for epoch, model in enumerate(training(train, 10, epochs=10), 1):
        print(f"epoch {epoch}: {accuracy(model, val):.1%}")


if __name__ == "__main__":
    main()
