"""What the command says when it cannot run."""

import pytest

SECRET = "s3cr3t"


@pytest.mark.parametrize(
    "target",
    [
        f"postgresql://ro:{SECRET}@127.0.0.1/db",
        f"md:db?motherduck_token={SECRET}",
        f"host=127.0.0.1 password={SECRET}",
    ],
)
@pytest.mark.parametrize(
    "before", [[], ["gaps"], ["gaps", "t"], ["gaps", "t", "--format"], ["estimate"], ["sql"]]
)
def test_a_database_in_the_wrong_place_keeps_its_secret(cli, before, target):
    ran = cli(*before, target)
    assert ran.status == 2 and ran.err
    assert SECRET not in ran.err
