import dataclasses
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors

import hierjax
from hierjax import HierjaxError
from hierjax.io import model_file
from hierjax.io.model_file import Component, read_components, write_components

MODELS = Path(__file__).parents[1] / "fixtures" / "models"
# Each file with inputs, and what the release that wrote it made of them. Never write them again.
KEPT = json.loads((MODELS / "expected.json").read_text(encoding="utf-8"))
SAMPLE = MODELS / "v1-text-hsvm.hjx"


@pytest.mark.parametrize("name", KEPT)
def test_files_of_every_version_keep_their_meaning(name, tmp_path):
    hierjax.load(MODELS / name).save(tmp_path / name)
    inputs = KEPT[name]["inputs"]
    inputs = pd.DataFrame(inputs) if isinstance(inputs, dict) else inputs
    for model in map(hierjax.load, (MODELS / name, tmp_path / name)):
        assert model.predict(inputs) == KEPT[name]["labels"]
        expected = np.array(KEPT[name]["scores"], float)
        np.testing.assert_allclose(model.scores(inputs), expected, atol=1e-5)


def test_a_file_can_be_read_from_its_specification_alone():
    with safetensors.safe_open(SAMPLE, "numpy") as file:
        manifest = json.loads(file.metadata()["hierjax"])
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118

    def canonical(value):
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()

    checksum = manifest.pop("checksum")
    content = canonical(manifest) + b"".join(
        canonical([key, tensor.dtype.name, tensor.shape]) + tensor.tobytes()
        for key, tensor in sorted(tensors.items())
    )
    assert checksum == f"sha256:{hashlib.sha256(content).hexdigest()}"

    def tensor(kind, name):
        [component] = [part for part in manifest["components"] if part["type"] == kind]
        return tensors[component["tensors"][name]]

    weights, word = tensor("learner", "weights"), json.loads(bytes(tensor("tfidf", "words")))[3]
    top = tensor("hierarchy", "parents") < 0
    scores = hierjax.load(SAMPLE).scores([word])[0]
    np.testing.assert_allclose(scores[top], (weights[3] + weights[-1] / 2)[top], atol=1e-6)


def test_no_change_of_one_byte_and_no_truncation_gives_another_model(tmp_path):
    content, path = SAMPLE.read_bytes(), tmp_path / "m.hjx"
    for at in range(0, len(content), 3):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(HierjaxError, match=r"m\.hjx: "):
                hierjax.load(path)


def test_a_foreign_file(tmp_path):
    safetensors.numpy.save_file({"w": np.zeros(3)}, tmp_path / "m.hjx")
    with pytest.raises(HierjaxError, match="not a hierjax model"):
        hierjax.load(tmp_path / "m.hjx")


def test_newer_files_ask_for_an_upgrade(tmp_path, monkeypatch):
    path, components = tmp_path / "m.hjx", read_components(SAMPLE)
    for changed in (
        [*components, Component("from_the_future")],
        [dataclasses.replace(components[0], version=2), *components[1:]],
    ):
        write_components(path, changed)
        with pytest.raises(HierjaxError, match="upgrade"):
            hierjax.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 2)
        write_components(path, components)
    with pytest.raises(HierjaxError, match=r"format version 2.*upgrade"):
        hierjax.load(path)


def test_a_missing_component(tmp_path):
    write_components(tmp_path / "m.hjx", read_components(SAMPLE)[1:])
    with pytest.raises(HierjaxError, match="do not fit together"):
        hierjax.load(tmp_path / "m.hjx")


def test_a_transposed_array_is_not_scrambled(tmp_path):
    array = np.arange(6).reshape(2, 3).T
    write_components(tmp_path / "a", [Component("any", tensors={"array": array})])
    np.testing.assert_array_equal(read_components(tmp_path / "a")[0].tensors["array"], array)
