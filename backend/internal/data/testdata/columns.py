"""Writes the Parquet and Arrow fixtures to this folder. Needs PyArrow and Pillow."""

import io
import json
from pathlib import Path

import pyarrow as pa  # type: ignore
from PIL import Image
from pyarrow import parquet  # type: ignore

folder = Path(__file__).parent


def picture(row):
    out = io.BytesIO()
    Image.frombytes("L", (3, 2), bytes(range(6 * row, 6 * row + 6))).save(out, "PNG")
    return out.getvalue()


# As Hugging Face's datasets lays out an Image and a ClassLabel.
features = {
    "img": {"_type": "Image"},
    "coarse_label": {"names": ["bird", "beast"], "_type": "ClassLabel"},
    "fine_label": {"names": ["owl", "cat", "dog", "hen"], "_type": "ClassLabel"},
}
images = [{"bytes": picture(row), "path": None} for row in range(4)]
table = pa.table(
    {
        "img": [*images, {"bytes": None, "path": "elsewhere.png"}],
        "coarse_label": [1, 0, 1, 0, 0],
        "fine_label": [2, 0, 1, -1, 0],
    },
    metadata={"huggingface": json.dumps({"info": {"features": features}})},
)
parquet.write_table(table, folder / "features.parquet", row_group_size=2)
with pa.ipc.new_stream(folder / "features.arrow", table.schema) as stream:
    stream.write_table(table, max_chunksize=2)

# As a data frame with bare bytes and a column of text.
kinds = pa.array(["dog", "cat", "dog"]).dictionary_encode()
table = pa.table({"id": [7, 8, 9], "kind": kinds, "png": list(map(picture, range(3)))})
parquet.write_table(table, folder / "plain.parquet", compression="zstd")
with pa.ipc.new_file(folder / "plain.arrow", table.schema) as file:
    file.write_table(table)
