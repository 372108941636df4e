"""Makes findings/data/pbc_28.npz from the public PBC images, which have a folder for each class.

python findings/prepare_pbc.py PBC_dataset_normal_DIB
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.model_selection import train_test_split
from torchvision.transforms.functional import center_crop

OUT = Path(__file__).parent / "data/pbc_28.npz"
CROP, SIZE = 200, 28
SPLIT_SIZES = {"train": 11_959, "val": 1_712, "test": 3_421}  # those of BloodMNIST


def pixels(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        centre = center_crop(image.convert("RGB"), CROP)
    return np.asarray(centre.resize((SIZE, SIZE), Image.Resampling.BICUBIC))


def prepare(folder: Path, out: Path = OUT) -> None:
    files = sorted(folder.glob("*/[!.]*.jpg"))  # the download has one hidden file that is no image
    if not files:
        sys.exit(f"{folder} should hold a folder of .jpg files for each class, and does not.")
    images = np.stack([pixels(file) for file in files])
    labels = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    rows = {"train": np.arange(len(files))}
    for split in ("test", "val"):
        size = round(len(files) * SPLIT_SIZES[split] / sum(SPLIT_SIZES.values()))
        rows["train"], rows[split] = train_test_split(
            rows["train"], test_size=size, stratify=labels[rows["train"]], random_state=0
        )
    arrays = {f"{split}_images": images[own] for split, own in rows.items()}
    arrays |= {f"{split}_labels": labels[own, None].astype(np.uint8) for split, own in rows.items()}
    out.parent.mkdir(exist_ok=True)
    np.savez_compressed(out, allow_pickle=False, **arrays)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
