"""Only the latest owner of a folder counts."""

import pytest

from streamgl.connectors.service.checkpoints import CheckpointFolder
from streamgl.connectors.service.errors import SupersededError


def owner(folder, state):
    store = CheckpointFolder(folder)
    store.claim()
    store.save(state)
    return store


def test_a_stale_owner_cannot_overwrite_newer_state(tmp_path, monkeypatch):
    stale = owner(tmp_path, {"offset": 1})
    owner(tmp_path, {"offset": 9})
    with pytest.raises(SupersededError):
        stale.save({"offset": 2})
    monkeypatch.setattr(stale, "check_ownership", lambda: None)  # as if frozen just after looking
    stale.save({"offset": 2})
    assert CheckpointFolder(tmp_path).load() == {"offset": 9}


@pytest.mark.parametrize("n_rivals", [1, 2])
def test_a_slow_claimant_loses(tmp_path, n_rivals):
    slow = CheckpointFolder(tmp_path)
    for _ in range(n_rivals):
        owner(tmp_path, {"offset": 9})
    with pytest.raises(SupersededError):  # noqa: PT012
        slow.claim()
        slow.save({"offset": 0})
    assert CheckpointFolder(tmp_path).load() == {"offset": 9}


def test_an_owner_that_died_early_loses_no_state_and_leaves_no_litter(tmp_path):
    owner(tmp_path, {"offset": 1})
    CheckpointFolder(tmp_path).claim()
    (tmp_path / ".2.checkpoint.abc.partial").touch()
    assert CheckpointFolder(tmp_path).load() == {"offset": 1}
    owner(tmp_path, {"offset": 2})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["3.checkpoint", "3.claim"]
