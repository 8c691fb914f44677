import httpx
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server_variables():
    return {"ADR_MAX_BODY_BYTES": 1000, "ADR_MAX_UPLOAD_BYTES": 5000}


@pytest.mark.parametrize("content", [b"x" * 1001, iter([b"x" * 600] * 2)], ids=["sized", "chunked"])
def test_a_long_body_is_refused_before_anyone_has_signed_in(server, content):
    refusal = httpx.post(f"{server.url}/sign-in/", content=content, timeout=60)
    assert refusal.status_code == 413
    assert "limit of 1,000 bytes" in refusal.text


@pytest.mark.parametrize(("size", "code"), [(4000, "not_authenticated"), (5000, "too_large")])
def test_a_file_has_a_limit_of_its_own(server, size, code):
    files = {"file": ("run.jsonl", b" " * size)}
    assert (
        httpx.post(f"{server.url}/api/v1/run-imports", files=files, timeout=60).json()["code"]
        == code
    )
