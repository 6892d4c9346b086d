"""scikit-learn's pipelines, as skl2onnx exports them, against ONNX Runtime and scikit-learn itself."""

import numpy as np
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from binding import Model
from support import assert_agree, noise, run_peer

# skl2onnx reads attributes that scikit-learn has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

X, UNSEEN = noise(120, 5), noise(37, 5)
TARGET = X[:, 0] + X[:, 1] * X[:, 2]
LABELS = {"two": np.where(TARGET > 0, 8, -3), "named": np.array(["low", "mïd", "high"])[np.digitize(TARGET, [-1, 1])]}


def outputs(model, x):
    """Ours, once they have agreed with ONNX Runtime's."""
    feeds = {model.graph.input[0].name: x}
    ours = Model(model, threads=2).run(feeds)
    assert_agree(ours, run_peer(model, feeds))
    return ours


def name_of(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "classifier",
    [
        linear_model.LogisticRegression(),
        DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(11, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=9, random_state=0),
        GaussianNB(),
    ],
    ids=name_of,
)
def test_a_classifier_gives_labels_and_a_map_of_probabilities_for_each_row(classifier, labels):
    pipeline = make_pipeline(SimpleImputer(), preprocessing.StandardScaler(), classifier).fit(X, LABELS[labels])
    x = np.where(UNSEEN > 1.5, np.float32("nan"), UNSEEN)
    found, maps = outputs(to_onnx(pipeline, X), x)
    assert found.tolist() == pipeline.predict(x).tolist()
    assert_agree(maps, [dict(zip(pipeline.classes_.tolist(), row, strict=True)) for row in pipeline.predict_proba(x)])


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("classifier", [svm.SVC(), svm.NuSVC(nu=0.2, kernel="poly"), svm.LinearSVC()], ids=name_of)
def test_a_support_vector_machine_gives_its_labels(classifier, labels):
    found, _ = outputs(to_onnx(classifier.fit(X, LABELS[labels]), X), UNSEEN)
    assert found.tolist() == classifier.predict(UNSEEN).tolist()


@pytest.mark.parametrize(
    "regressor",
    [linear_model.Ridge(), svm.SVR(), ensemble.ExtraTreesRegressor(9, random_state=0)],
    ids=name_of,
)
def test_a_regressor_gives_its_predictions(regressor):
    pipeline = make_pipeline(preprocessing.Normalizer(), regressor).fit(X, TARGET)
    assert_agree(outputs(to_onnx(pipeline, X), UNSEEN), [np.float32(pipeline.predict(UNSEEN))[:, None]])


@pytest.mark.parametrize("encoder", [preprocessing.OneHotEncoder(sparse_output=False), preprocessing.OrdinalEncoder()])
def test_categories_are_encoded(encoder):
    x = np.array([["red", "S"], ["grün", "M"], ["red", "L"], ["blue", "S"]], object)
    model = to_onnx(encoder.fit(x), initial_types=[("x", StringTensorType([None, 2]))])
    assert_agree(outputs(model, x), [np.float32(encoder.transform(x))])


def test_a_dict_becomes_a_row():
    vectorizer = DictVectorizer(sparse=False).fit([{"a": 1.0, "b": 2.0}, {"c": 3.0}])
    kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    assert_agree(
        outputs(to_onnx(vectorizer, initial_types=[("x", kind)]), {"c": 5.0, "d": 1.0}), [np.float32([[0, 0, 5]])]
    )


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer(ngram_range=(1, 2)), CountVectorizer(stop_words=["the"])])
def test_texts_are_classified(vectorizer):
    texts = np.array(["The cat sat", "the dog, THE DOG!", "cats and dogs", "no cat sat here"], object)
    pipeline = make_pipeline(vectorizer, MultinomialNB()).fit(texts, [0, 1, 1, 0])
    # ONNX Runtime needs the locale to be installed.
    options = {id(vectorizer): {"locale": "C.UTF-8"}, MultinomialNB: {"zipmap": False}}
    model = to_onnx(pipeline, initial_types=[("x", StringTensorType([None]))], options=options)
    assert_agree(outputs(model, texts), [pipeline.predict(texts), np.float32(pipeline.predict_proba(texts))])
