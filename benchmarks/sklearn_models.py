"""scikit-learn models as skl2onnx exports them, trained on the data that comes with scikit-learn."""

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import (
    compose,
    datasets,
    decomposition,
    ensemble,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

ROWS = 500


def on(load, *steps, missing=0.0, **options):
    x, y = load(return_X_y=True)
    x = np.where(np.random.default_rng(0).random(x.shape) < missing, np.nan, x).astype(np.float32)
    model = make_pipeline(*steps).fit(x[::2], y[::2])
    return to_onnx(model, x[:1], options=options or None), {"X": x[-ROWS:]}


def digits(*steps, **options):
    return on(datasets.load_digits, *steps, **options)


def columns():
    x, y = datasets.load_diabetes(return_X_y=True)
    table = np.array(
        [x[:, 2], np.array(["low", "mid", "high"])[np.digitize(x[:, 3], [-0.02, 0.02])]], object
    ).T
    parts = [("number", preprocessing.StandardScaler(), [0]), ("word", preprocessing.OneHotEncoder(), [1])]
    model = make_pipeline(compose.ColumnTransformer(parts), linear_model.Ridge()).fit(table, y)
    types = [("mass", FloatTensorType([None, 1])), ("pressure", StringTensorType([None, 1]))]
    inputs = {"mass": table[:, :1].astype(np.float32), "pressure": table[:, 1:].astype(str)}
    return to_onnx(model, initial_types=types), inputs


def text():
    """Tells which data set's description a line is from."""
    pages = [load().DESCR for load in (datasets.load_wine, datasets.load_digits, datasets.load_breast_cancer)]
    lines, labels = zip(*((line, n) for n, page in enumerate(pages) for line in page.splitlines() if line))
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), naive_bayes.MultinomialNB()).fit(lines, labels)
    types, options = [("text", StringTensorType([None]))], {TfidfVectorizer: {"locale": "C.UTF-8"}}
    return to_onnx(model, initial_types=types, options=options), {"text": np.array(lines)}


MODELS = {
    "random-forest": lambda: digits(ensemble.RandomForestClassifier(random_state=0)),
    "gradient-boosting": lambda: on(
        datasets.load_diabetes, ensemble.GradientBoostingRegressor(random_state=0)
    ),
    "svc": lambda: digits(preprocessing.StandardScaler(), svm.SVC()),
    "imputer-logistic": lambda: on(
        datasets.load_breast_cancer,
        impute.SimpleImputer(),
        preprocessing.StandardScaler(),
        linear_model.LogisticRegression(),
        missing=0.1,
    ),
    "pca-mlp": lambda: digits(decomposition.PCA(20), neural_network.MLPClassifier(random_state=0)),
    "nearest-neighbours": lambda: on(datasets.load_diabetes, neighbors.KNeighborsRegressor()),
    "one-hot-ridge": columns,
    "tfidf-bayes": text,
}
