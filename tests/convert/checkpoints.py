"""Writes and reads checkpoints with the safetensors package alone."""

import json

import numpy as np
import safetensors
import safetensors.numpy

SPELLINGS = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "I64": "int64",
    "I32": "int32",
    "I8": "int8",
    "U32": "uint32",
    "U8": "uint8",
    "BOOL": "bool",
}
INDEX = "model.safetensors.index.json"


def save(path, tensors, metadata=None):
    safetensors.numpy.save_file(tensors, path, metadata)
    return path


def save_folder(folder, shards, config):
    folder.mkdir()
    places = {}
    for number, tensors in enumerate(shards):
        name = "model.safetensors" if len(shards) == 1 else f"model-{number}.safetensors"
        save(folder / name, tensors, {"format": "pt"})
        places |= dict.fromkeys(tensors, name)
    if len(shards) > 1:
        (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": places}))
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def load(path):
    """Every tensor of a file or a folder."""
    return {
        name: np.frombuffer(entry["data"], SPELLINGS[entry["dtype"]]).reshape(entry["shape"])
        for file in (path.glob("*.safetensors") if path.is_dir() else [path])
        for name, entry in safetensors.deserialize(file.read_bytes())
    }


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def sparse_file(path, shapes):
    """Zeros in float32, which take no room on the disk."""
    header, end = {}, 0
    for name, shape in shapes.items():
        offsets = [end, end := end + 4 * int(np.prod(shape))]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)
    return path
