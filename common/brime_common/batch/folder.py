"""A local folder or an object store, in which a file is either whole or absent. All calls block."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

from brime_common.errors import InvalidInput

M = TypeVar("M", bound=BaseModel)


class Files(Protocol):
    def read(self, name: str) -> bytes: ...
    def write(self, name: str, chunks: Iterable[bytes]) -> None: ...
    def names(self, folder: str) -> list[str]: ...
    def remove(self, name: str) -> None: ...


def without_password(root: object) -> str:
    return re.sub(r"(?<=://)[^/]*:[^/]*@", "", str(root))


class Folder:
    """Names are relative to the root, with forward slashes."""

    def __init__(
        self, root: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(root, str | os.PathLike) and not hasattr(root, "fs"):
            raise InvalidInput("result_path: must be a folder or a URL")
        if not str(root).strip():
            raise InvalidInput("result_path: is empty")
        self._files: Files
        if "://" in str(root) and not str(root).startswith("file://"):
            self._files = _ObjectStore(root, storage_options or {})
            self._shown = without_password(root).rstrip("/")
        else:
            path = _local_path(str(root).removeprefix("file://"))
            self._files = _LocalFiles(path)
            self._shown = str(path)

    def address(self, name: str) -> str:
        return f"{self._shown}/{name}"

    def load(self, name: str, model: type[M]) -> M | None:
        try:
            data = self._files.read(name)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return model.model_validate_json(data) if data else None  # empty: the machine lost power
        except ValueError:
            raise InvalidInput(
                f"{self.address(name)} is damaged, or from a later release; upgrade, or move it away"
            ) from None

    def save(self, name: str, value: BaseModel, indent: int | None = None) -> None:
        self._files.write(name, [value.model_dump_json(indent=indent).encode()])

    def save_text(self, name: str, pieces: Iterable[str]) -> None:
        self._files.write(name, (piece.encode() for piece in pieces))

    def stems(self, folder: str) -> list[str]:
        """The names of a folder's JSON files, without their ending."""
        try:
            return [
                name.removesuffix(".json") for name in self._files.names(folder) if name.endswith(".json")
            ]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.remove(name)


def _local_path(text: str) -> Path:
    try:
        path = Path(text).expanduser().absolute()
        str(path).encode()  # it goes into the manifest, after the credits are spent
    except (RuntimeError, UnicodeEncodeError) as error:  # an unknown ~user; a name that is not UTF-8
        raise InvalidInput(f"result_path: cannot use {text!r}: {error}") from None
    return path


class _LocalFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        path = self._root / name
        draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.writelines(chunks)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def names(self, folder: str) -> list[str]:
        return [path.name for path in (self._root / folder).iterdir()]

    def remove(self, name: str) -> None:
        (self._root / name).unlink()


class _ObjectStore:
    def __init__(self, root: Any, storage_options: Mapping[str, Any]) -> None:
        from upath import UPath

        try:
            path = root if hasattr(root, "fs") else UPath(root, **storage_options)
            self._fs, self._root = path.fs, path.path.rstrip("/")
        except (ImportError, ValueError) as error:
            raise InvalidInput(f"result_path: {error}") from None

    def read(self, name: str) -> bytes:
        return bytes(self._fs.cat_file(f"{self._root}/{name}"))

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        # An upload that is closed half-way would be committed, so it starts only once all is there.
        with tempfile.SpooledTemporaryFile(2**23) as draft:
            for chunk in chunks:
                draft.write(chunk)
            draft.seek(0)
            with self._fs.open(f"{self._root}/{name}", "wb") as file:
                shutil.copyfileobj(draft, file)

    def names(self, folder: str) -> list[str]:
        self._fs.invalidate_cache()
        return [path.rsplit("/", 1)[-1] for path in self._fs.ls(f"{self._root}/{folder}", detail=False)]

    def remove(self, name: str) -> None:
        self._fs.rm_file(f"{self._root}/{name}")
