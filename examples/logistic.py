"""scikit-learn on the backbone's frozen features, as a method: `function: logistic.py:fit`."""

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def fit(train, val, params, seed):
    classifier = LogisticRegression(C=params["c"], class_weight="balanced", max_iter=1000)
    model = make_pipeline(StandardScaler(), classifier).fit(train.features, train.labels)
    return lambda images: model.predict_proba(images.features)
