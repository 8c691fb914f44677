"""Parquet, in which a few bytes can stand for gigabytes."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from adr_site.errors import InputError
from adr_site.files.columns import ColumnFinder
from adr_site.files.opening import ReadOptions, Row

# A file may unpack to whichever is more. Real text grows less than fifty times.
MAX_UNPACKED_BYTES = 250_000_000
MAX_GROWTH = 200
# About what the smallest value takes once it is read.
_BYTES_A_VALUE = 32
_BYTES_AT_ONCE = 100_000_000


def read_parquet(path: Path, finder: ColumnFinder, options: ReadOptions) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    with path.open("rb") as file:
        try:
            _refuse_if_huge(path, file)
            batches = parquet.ParquetFile(file).iter_batches(batch_size=500)
            rows = (values for batch in batches for values in batch.to_pylist())
            for number, values in enumerate(rows, 1):
                yield Row(f"row {number}", values)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise InputError(f"{path.name} is damaged, or is not a parquet file.") from error


def _refuse_if_huge(path: Path, file: IO[bytes]) -> None:
    limit, total = max(MAX_UNPACKED_BYTES, MAX_GROWTH * path.stat().st_size), 0
    for size in _unpacked_sizes(file):
        total += size
        if total > limit:
            raise InputError(
                f"{path.name} unpacks to more than {limit:,} bytes, the limit for a file of its "
                "size. Split it, or save it as JSON Lines."
            )


def _unpacked_sizes(file: IO[bytes]) -> Iterator[int]:
    """First what the footer states, so that nothing is read until it is known to fit."""
    from pyarrow import parquet

    footer = parquet.read_metadata(file)
    chunks = [
        (group, footer.row_group(group).column(column))
        for group in range(footer.num_row_groups)
        for column in range(footer.num_columns)
    ]
    for _, chunk in chunks:
        yield chunk.total_uncompressed_size + chunk.num_values * _BYTES_A_VALUE

    # The footer counts a text once, however many rows repeat it.
    texts = [(group, one) for group, one in chunks if one.physical_type == "BYTE_ARRAY"]
    coded = [(group, one.path_in_schema) for group, one in texts if one.has_dictionary_page]
    reader = parquet.ParquetFile(file, metadata=footer, read_dictionary=[x for _, x in coded])
    for group, column in coded:
        yield sum(map(_repeated_bytes, reader.read_row_group(group, [column]).column(0).chunks))

    # Nor does it count the start that a text shares with the one before, or a repeated fixed width.
    plain = parquet.ParquetFile(file, metadata=footer)
    for group, one in chunks:
        if "DELTA_BYTE_ARRAY" in one.encodings or one.physical_type == "FIXED_LEN_BYTE_ARRAY":
            rows = max(1, _BYTES_AT_ONCE // max(1, one.total_uncompressed_size))
            yield from (x.nbytes for x in plain.iter_batches(rows, [group], [one.path_in_schema]))


def _repeated_bytes(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary)
        written_out = compute.sum(lengths.take(array.indices)).as_py() or 0
        return max(0, written_out - int(compute.sum(lengths).as_py() or 0))
    if types.is_struct(array.type):
        return sum(map(_repeated_bytes, array.flatten()))
    return _repeated_bytes(array.values) if types.is_nested(array.type) else 0
