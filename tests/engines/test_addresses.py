"""Connection strings: their forms, their options and their secrets."""

import sys
from contextlib import suppress

import pytest

import sqlaudit
from sqlaudit import AuditError
from sqlaudit.engines.address import Address
from tests.servers import PASSWORD, server_url


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ro:w0rd@127.0.0.1/db",
        "postgresql://ro:p ss@w0rd@127.0.0.1/db",
        "md:db?motherduck_token=w0rd",
        "sc://127.0.0.1:1/;token=w0rd",
        "host=127.0.0.1 password='a w0rd'",
        "Server=127.0.0.1;Pwd=w0rd;",
        "mysql://me@127.0.0.1/db?ssl_key_password=w0rd",
    ],
)
def test_a_secret_is_masked_however_a_message_quotes_it(text):
    from sqlaudit.engines.address import masked

    for message in (f"Got an extra argument ({text})", f"No such option: {text!r}"):
        assert "w0rd" not in masked(message, "gaps", text) != "***"


def test_a_message_without_secrets_is_left_alone():
    from sqlaudit.engines.address import masked

    message = "There is no column 'passed'. At 12:30 see me@example.com or postgresql://me@h:5/db."
    assert masked(message, "--where", "passed = 1", "bypass=yes", "customer_key=o") == message


def test_libpq_strings_connect(postgres):
    at = Address.parse(postgres.reader)
    password = PASSWORD.replace("'", r"\'")
    text = f"host={at.host} port = {at.port} dbname={at.path} user={at.user} password='{password}'"
    assert postgres.connect(text).sql("SELECT CURRENT_USER").iloc[0, 0] == at.user
    with pytest.raises(AuditError, match="authentication failed") as caught:
        sqlaudit.connect(text.replace("w0rd", "w0rd2"))
    assert "w0rd" not in str(caught.value)


@pytest.mark.parametrize("options", ["", "?target_session_attrs=any"])
def test_the_second_of_two_hosts_answers(postgres, closed_port, options):
    url = postgres.reader.replace("@127.0.0.1", f"@127.0.0.1:{closed_port},127.0.0.1") + options
    assert postgres.connect(url).sql("SELECT 1").iloc[0, 0] == 1


@pytest.mark.parametrize(
    ("options", "encrypted"),
    [
        ("ssl_disabled=false", True),
        ("ssl_disabled=true", False),
        ("ssl-mode=REQUIRED", True),
        ("ssl-mode=DISABLED", False),
        ("connect_timeout=10&charset=utf8&read_timeout=60", True),
    ],
)
def test_mysql_options_get_their_types(options, encrypted):
    with sqlaudit.connect(f"{server_url('mysql')}?{options}") as db:
        status = "SELECT variable_value FROM performance_schema.session_status"
        assert bool(db.sql(f"{status} WHERE variable_name = 'Ssl_cipher'").iloc[0, 0]) == encrypted


def test_mysql_options_that_cannot_be_met_are_refused():
    with pytest.raises(AuditError, match="CERTIFICATE"):  # the server's is self-signed
        sqlaudit.connect(f"{server_url('mysql')}?ssl-mode=VERIFY_IDENTITY")
    with pytest.raises(AuditError, match="'ssl_disabled'"):
        sqlaudit.connect(f"{server_url('mysql')}?ssl_disabled=maybe")


def test_trino_options_get_their_types(closed_port):
    trino = pytest.importorskip("trino")
    seen = {}

    def note(frame, event, _):
        if event == "call" and frame.f_code is trino.dbapi.Connection.__init__.__code__:
            seen.update(frame.f_locals)

    options = 'verify=false&request_timeout=2&max_attempts=1&client_tags=["a"]'
    sys.setprofile(note)
    with suppress(AuditError):
        sqlaudit.connect(f"trino://me@127.0.0.1:{closed_port}/c/s?{options}")
    sys.setprofile(None)
    given = [seen[name] for name in ("verify", "request_timeout", "max_attempts", "client_tags")]
    assert given == [False, 2, 1, ["a"]]
