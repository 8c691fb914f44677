"""Looking into backups, and spoiling them."""

import json
from zipfile import ZipFile


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tables(path):
    """Each table's rows, as dictionaries."""
    files = members(path)
    return {
        name: [
            dict(zip(table["columns"], json.loads(line), strict=True))
            for line in files[f"tables/{name}.jsonl"].splitlines()
        ]
        for name, table in json.loads(files["manifest.json"])["tables"].items()
    }


def rewritten(path, change):
    """A copy of the backup, after `change` has been at its members."""
    files = members(path)
    change(files)
    copy = path.with_name("changed.zip")
    with ZipFile(copy, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return copy


def in_manifest(change):
    def changed(files):
        manifest = json.loads(files["manifest.json"])
        change(manifest)
        files["manifest.json"] = json.dumps(manifest)

    return changed


def in_first_row(model, **values):
    def changed(files):
        columns = json.loads(files["manifest.json"])["tables"][model]["columns"]
        first, *rest = files[f"tables/{model}.jsonl"].splitlines(keepends=True)
        row = dict(zip(columns, json.loads(first), strict=True)) | values
        files[f"tables/{model}.jsonl"] = f"{json.dumps([*row.values()])}\n".encode() + b"".join(
            rest
        )

    return changed
