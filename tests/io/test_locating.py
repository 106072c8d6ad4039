import httpx2
import pytest
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError

from wellposed import InputError
from wellposed.io import locating


def test_a_gated_model_says_how_to_get_in(monkeypatch):
    def refuse(name, **options):
        raise GatedRepoError("403", response=httpx2.Response(403, request=httpx2.Request("GET", "/")))

    monkeypatch.setattr(locating, "snapshot_download", refuse)
    with pytest.raises(InputError, match=r"someone/model.*hf auth login"):
        locating.locate("someone/model")
    with pytest.raises(InputError, match="hf auth login"), locating.opening("CLIP", "someone/model"):
        pass


def test_a_timeout_that_means_never_is_one_that_the_client_can_take(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(locating, "snapshot_download", lambda name, **_: name)
    locating.snapshot("someone/model", [])
    assert 1000 * constants.HF_HUB_ETAG_TIMEOUT < 2**31
