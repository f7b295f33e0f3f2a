"""A model's folder, and the index of its shards, as Hugging Face's libraries save them."""

import json
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tensorsort._files.errors import ContentError

# In the order of preference. A pickle (.bin) is never loaded; it is matched so that the error can name it.
_WEIGHTS = ("*.safetensors.index.json", "*.safetensors", "*index.json", "pytorch_model*.bin")
_MAX_INDEX_BYTES = 100 << 20


def weights_in(folder: Path) -> list[Path]:
    """Return the folder's index, or else its files of tensors."""
    # macOS leaves hidden metadata files, such as ._model.safetensors, that would match.
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    for pattern in _WEIGHTS:
        found = [path for path in files if PurePosixPath(path.name.lower()).match(pattern)]
        if found and pattern.endswith(".json"):
            # An index beside an unsharded file of the same name may be stale, so the user must choose.
            found += [path for path in files if folder / f"{path.name}.index.json" in found]
            if len(found) > 1:
                names = ", ".join(path.name for path in found)
                raise ContentError(f"holds several models; name one of {names}")
        if found:
            return found
    raise ContentError("is a folder with no .safetensors file and no index of shards")


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    for key, value in pairs:
        if entries[key] is not value and entries[key] != value:
            raise ContentError(f"gives {key!r} twice, with different values")
    return entries


def read_index(file: IO[bytes]) -> dict[str, Any]:
    """Return the map from tensors' names to shards. Its values are unchecked; `shard_path` checks them."""
    text = file.read(_MAX_INDEX_BYTES + 1)
    if len(text) > _MAX_INDEX_BYTES:
        raise ContentError("starts like JSON, but is too large for an index of shards")
    try:
        index = json.loads(text, object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError) as error:
        raise ContentError(f"is truncated or damaged JSON ({error})") from None
    shards = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(shards, dict):
        raise ContentError('is JSON, but no index of shards: it has no "weight_map" object')
    return shards


def shard_path(index: Path, name: str, entry: Any) -> Path:
    """Symbolic links are not resolved: in Hugging Face's cache, their targets lie in another folder."""
    if isinstance(entry, str) and "\0" not in entry:
        shard = PurePosixPath(entry)
        if shard.parts and not shard.is_absolute() and ".." not in shard.parts:
            return index.parent / shard
    raise ContentError(f"puts {name} in {entry!r}; a shard must be a file within the index's folder")
