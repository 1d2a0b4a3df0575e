import huggingface_hub
import numpy as np
import pytest

from benchmarks.contract import check_contract
from ld_keras import models
from ld_keras.models.encoders import catalogue as encoders
from ld_keras.models.encoders.published import DownloadError
from pi_runtime import InputError


@pytest.mark.parametrize("name", [name for name in models.MODELS if not name.startswith("teacher-")])
def test_the_contract(name):
    assert name in check_contract(name, (64, 96), width=1 if name.startswith("pi") else 0.1)


def test_lightdepth_is_the_papers_network():
    model = models.build("lightdepth", input_size=(256, 512), pretrained=False)
    assert models.parameter_count(model) == 42_657_689
    assert models.gmac(model) == pytest.approx(52.3, abs=0.05)
    assert model.output_shape == (None, 128, 256, 1)


def test_pretrained_weights_that_cannot_be_had_stop_the_build(monkeypatch):
    def offline(*_):
        raise OSError("no route to host")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"cannot get the pretrained weights.*no route"):
        models.build("pi", (32, 32))


def test_a_fault_in_loading_weights_is_not_called_a_failed_download(monkeypatch):
    monkeypatch.setattr(encoders, "read_tensors", lambda _: {})
    with pytest.raises(InputError, match="has no tensor") as failure:
        models.build("pi", (32, 32))
    assert not isinstance(failure.value, DownloadError)


def test_every_published_weight_finds_its_layer():
    try:
        encoder = models.build("pi", (32, 32)).get_layer("encoder")
    except DownloadError as error:
        pytest.skip(str(error))
    fresh = models.build("pi", (32, 32), pretrained=False).get_layer("encoder")
    assert not any(np.array_equal(*pair) for pair in zip(encoder.get_weights(), fresh.get_weights(), strict=True))


@pytest.mark.parametrize(
    ("options", "reason"), [({"name": "pie"}, "one of pi,"), ({"input_size": (100, 416)}, "multiples of 32")]
)
def test_errors_name_the_argument_and_the_rule(options, reason):
    with pytest.raises(InputError, match=reason):
        models.build(**{"name": "pi", **options})
