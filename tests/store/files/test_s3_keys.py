import json
import pickle
import sys
from datetime import UTC, datetime, timedelta

import pytest

from raycrawl.store.files.outages import TemporaryError
from raycrawl.store.files.s3_keys import KeyChain, Keys
from tests.support.s3_proxy import write_keys

LASTING, TEMPORARY = Keys("lasting", "secret", None), Keys("temporary", "secret", "token")


@pytest.fixture(autouse=True)
def node_without_keys(monkeypatch, tmp_path):
    monkeypatch.setattr("os.environ", {"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(tmp_path)})
    (tmp_path / ".aws").mkdir()


def names(chain):
    return [keys and keys.access_key for keys in chain.candidates()]


@pytest.mark.parametrize(
    ("drivers_keys", "has_profile", "order"),
    [
        (LASTING, False, ["lasting"]),
        (LASTING, True, ["lasting", "own"]),
        (TEMPORARY, False, ["temporary"]),
        (TEMPORARY, True, ["own", "temporary"]),
        (None, False, [None]),
    ],
)
def test_the_order_of_a_nodes_keys(tmp_path, drivers_keys, has_profile, order):
    if has_profile:
        write_keys(tmp_path / ".aws/credentials", "own")
    assert names(pickle.loads(pickle.dumps(KeyChain(drivers_keys)))) == order


def test_refused_keys_are_replaced_from_a_rewritten_file_and_do_not_travel(tmp_path):
    write_keys(tmp_path / ".aws/credentials", "first")
    assert names(chain := KeyChain(None)) == ["first"]
    write_keys(tmp_path / ".aws/credentials", "second")
    assert names(chain) == ["first", "second"]
    assert next(chain.candidates()).access_key == "second"
    assert b"second" not in pickle.dumps(chain)


def use_process(home, code):
    (home / "keys.py").write_text(code)
    (home / ".aws/config").write_text(f"[default]\ncredential_process = {sys.executable} -S {home}/keys.py\n")


def test_keys_that_near_their_expiry_are_renewed_before_they_are_refused(tmp_path):
    def give(key, expiry):
        keys = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "SessionToken": "t", "Expiration": expiry}
        use_process(tmp_path, f"print({json.dumps(keys)!r})")

    give("first", (datetime.now(UTC) + timedelta(minutes=12)).isoformat())
    assert next((chain := KeyChain(TEMPORARY)).candidates()).access_key == "first"
    give("second", "2999-01-01T00:00:00Z")
    assert next(chain.candidates()).access_key == "second"


def test_what_a_failing_process_prints_is_not_shown(tmp_path):
    use_process(tmp_path, "raise SystemExit('hunter2')")
    with pytest.raises(TemporaryError, match="gives no valid keys") as error:
        names(KeyChain(None))
    assert "hunter2" not in str(error.value)
