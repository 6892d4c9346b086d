"""The exports that docs/models.md shows."""

import numpy as np
import onnx
import pytest
import skl2onnx
import torch
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

from binding import cameo_onnx


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_export_from_pytorch_takes_any_batch():
    network, example, other = torch.nn.Linear(4, 3), torch.randn(2, 4), torch.randn(5, 4)
    batch = {0: torch.export.Dim("batch")}
    torch.onnx.export(network.eval(), (example,), "model.onnx", input_names=["x"], dynamic_shapes=[batch])
    (found,) = cameo_onnx.Model("model.onnx").run({"x": other.numpy()}).values()
    np.testing.assert_allclose(found, network(other).detach(), atol=1e-6)


def test_an_export_from_scikit_learn_gives_its_probabilities():
    features, labels = load_iris(return_X_y=True)
    classifier = RandomForestClassifier(10, random_state=0).fit(features, labels)
    exported = skl2onnx.to_onnx(classifier, features[:1].astype("float32"), options={"zipmap": False})
    onnx.save(exported, "model.onnx")
    found = cameo_onnx.Model("model.onnx").run({"X": features.astype("float32")})["probabilities"]
    np.testing.assert_allclose(found, classifier.predict_proba(features), atol=1e-6)
