"""The list of labels to review beside cleanlab's, on injected noise. It needs cleanlab.

python -m tests.benchmarks.bench_review HAM10000_FOLDER
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
import yaml
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from evenhand import run_study
from evenhand.studies.config.preparation import prepare
from evenhand.studies.config.study_file import load_study
from evenhand.trainables.config import Compute
from evenhand.trainables.standalone import load_context

NOISES = ("symmetric", "instance")
STUDY = {
    "image_size": 112,
    "methods": ["erm"],
    "backbones": [{"model": "facebook/dinov2-small", "input_size": 112}],
    "recipe": {"finetune": "head", "augment": "none", "lr": 1e-3, "epochs": 20},
    "search": {"trials": 10, "repeats": 1},
    "seeds": 3,
}


def cleanlabs_list(cell):
    """From out-of-fold probabilities on the same features, at the best of four penalties."""
    config, train = cell.config({}, 0, Compute()), cell.task.data.train
    loader = load_context(config, cell.task.data, final=False).loader_for("train", config)
    features = torch.cat([batch.images.features for batch in loader.plain_batches()]).numpy()
    models = (LogisticRegression(C=c, max_iter=200) for c in (1e-4, 1e-3, 1e-2, 1e-1))
    tried = (cross_val_predict(m, features, train.labels, method="predict_proba") for m in models)
    probs = max(tried, key=lambda each: (each.argmax(axis=1) == train.labels).mean())
    ranked = find_label_issues(
        train.labels, probs, return_indices_ranked_by="self_confidence", n_jobs=1
    )
    return train.ids[ranked]


def main(images):
    data = str(Path(images).absolute())
    tasks = {
        kind: {"data": data, "noise": {"kind": kind, "rate": 0.2}, "suspects": True}
        for kind in NOISES
    }
    with tempfile.TemporaryDirectory() as folder:
        study, out = Path(folder, "study.yaml"), Path(folder, "out")
        study.write_text(yaml.safe_dump(STUDY | {"tasks": tasks}))
        run_study(study, out, workers=1)
        for cell in prepare(load_study(study)).cells:
            train, kind = cell.task.data.train, cell.task.name
            wrong = pd.Series(train.labels != train.true_labels, train.ids)
            ours = pd.read_csv(out / f"labels_to_review/{kind}.csv")["id"]
            lists = {"Evenhand": ours, "cleanlab": cleanlabs_list(cell)}
            for name, ids in lists.items():
                hits = wrong[ids]
                print(
                    f"{kind}, {name}: lists {len(hits)}, precision {hits.mean():.1%}, recall "
                    f"{hits.sum() / wrong.sum():.1%}; precision of the first 1,000 "
                    f"{hits.iloc[:1000].mean():.1%}"
                )


if __name__ == "__main__":
    main(sys.argv[1])
