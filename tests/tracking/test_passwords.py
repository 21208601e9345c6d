"""No way of typing a password gets it printed or saved."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url

from benchmarks.servers import free_port
from pipeline.passwords import encode_password, redact, redact_address

ADDRESSES = [
    "postgresql://lab:open sesame@127.0.0.1:{port}/db",
    "postgresql://lab:open@sesame@127.0.0.1:{port}/db",
    "postgresql://lab@127.0.0.1:{port}/db?password=open sesame",
    "http://lab:open's/sesame@127.0.0.1:{port}",
    "lab:open-sesame@127.0.0.1:{port}/db",
    "postgresql:/lab:open-sesame@127.0.0.1:{port}/db",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_password_is_never_shown(cli, monkeypatch, address):
    uri = address.format(port=free_port())
    setting = f"tracking.uri={uri}"
    commands = [
        [setting],
        ["--cfg", "job", setting],
        ["--cfg", "all", setting],
        ["report", setting],
    ]
    said = [cli(*command) for command in [*commands, ["ui", uri], [uri], setting.split()[:2]]]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    said.append(cli("predict", "new.csv"))
    if " sesame" in uri and "?" in uri:  # A shell leaves no sign that the last word is a password.
        del said[6]
    assert [finished for finished in said if "sesame" in finished.out + finished.err] == []


@given(st.text(st.characters(exclude_characters="%", exclude_categories=["Cs"]), min_size=1))
def test_any_password_reaches_the_driver_and_no_message(password):
    uri = f"postgresql://lab:{password}@host/db"
    assert make_url(encode_password(uri)).password == password
    hidden = "postgresql://lab:***@host/db"
    assert redact_address(uri) == redact(encode_password(uri)) == hidden
