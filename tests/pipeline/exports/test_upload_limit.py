import pytest

from pipeline.exports.models import Upload


@pytest.mark.parametrize(("sizes", "status"), [([1000], 201), ([1001], 413), ([600, 600], 413)])
def test_the_limit_is_on_the_whole_upload(api_as, settings, tmp_path, sizes, status):
    settings.ADR_DATA_DIR, settings.ADR_MAX_UPLOAD_BYTES = tmp_path, 1000
    files = [{"name": f"part-{n}.zip", "size": size} for n, size in enumerate(sizes)]
    reply = api_as("reviewer").post("/api/v1/uploads", {"holds": "chatgpt_export", "files": files})
    assert (reply.status_code, Upload.objects.exists()) == (status, status == 201)
    assert status == 201 or "the limit is 1,000" in reply.json()["detail"]
