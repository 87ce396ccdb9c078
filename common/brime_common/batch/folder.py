"""A local folder or an fsspec back end, in which a file is either whole or absent. All calls block."""

import inspect
import io
import os
import re
import secrets
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from pydantic import BaseModel

from brime_common.display import without_password
from brime_common.errors import InvalidInput

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
U = TypeVar("U")

THREADS = 32
IN_MEMORY = 2**23  # bytes of one file
# These have real directories, show a file while it is being written, and share one connection.
_FILE_SERVERS = {"ftp", "sftp", "ssh", "smb"}
_FILE_SERVER_LOCK = threading.RLock()


class Files(Protocol):
    def read(self, name: str) -> bytes: ...
    def open(self, name: str) -> IO[bytes]: ...
    def write(self, name: str, chunks: Iterable[bytes]) -> None: ...
    def names(self, folder: str) -> list[str]: ...
    def remove(self, name: str) -> None: ...


class Folder:
    """Names are relative to the root, with forward slashes."""

    def __init__(self, root: Any, storage_options: Mapping[str, Any] | None = None) -> None:
        if not isinstance(root, str | os.PathLike) and not hasattr(root, "fs"):
            raise InvalidInput("result_path: must be a folder or a URL")
        if not str(root).strip():
            raise InvalidInput("result_path: is empty")
        self._files: Files
        if "://" in (text := re.sub(r"^(file|local)://", "", str(root))):
            self._files = _RemoteFiles(root, storage_options or {})
            self._shown = without_password(root).rstrip("/")
        else:
            path = _local_path(text)
            self._files = _LocalFiles(path)
            self._shown = str(path)

    def address(self, name: str) -> str:
        return f"{self._shown}/{name}"

    def map(self, function: Callable[[T], U], values: Iterable[T]) -> Iterator[U]:
        """For a `function` that reads files. On a local disk, threads would cost more than they save."""
        return (map if isinstance(self._files, _LocalFiles) else in_threads)(function, values)

    def read(self, name: str) -> bytes | None:
        try:
            return self._files.read(name)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def lines(self, name: str) -> Iterator[bytes]:
        with suppress(FileNotFoundError, NotADirectoryError), self._files.open(name) as file:
            yield from file

    def load(self, name: str, model: type[M]) -> M | None:
        """None if the file is absent or damaged."""
        data = self.read(name)
        return self.parse(name, data, model) if data else None

    def parse(self, name: str, data: bytes, model: type[M]) -> M | None:
        try:
            return model.model_validate_json(data)
        except ValueError:
            if re.match(rb'\{\s*"format": ?([3-9]|\d\d+)\s*[,}]', data):
                raise InvalidInput(f"{self.address(name)} is from a later release; upgrade") from None
            return None

    def save(self, name: str, value: BaseModel, indent: int | None = None) -> None:
        self._files.write(name, [value.model_dump_json(indent=indent).encode()])

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        self._files.write(name, chunks)

    def names(self, folder: str = "") -> list[str]:
        try:
            return self._files.names(folder)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def stems(self, folder: str) -> list[str]:
        """The names of a folder's JSON files, without their ending."""
        return [name.removesuffix(".json") for name in self.names(folder) if name.endswith(".json")]

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.remove(name)


def in_threads(function: Callable[[T], U], values: Iterable[T]) -> Iterator[U]:
    """Like `map`, for calls to storage. It runs only a little ahead, so memory stays flat."""
    threads = ThreadPoolExecutor(THREADS, "brime-storage")
    ahead: deque[Future[U]] = deque()
    try:
        for value in values:
            ahead.append(threads.submit(function, value))
            if len(ahead) > 2 * THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)


def together(*calls: Callable[[], Any]) -> list[Any]:
    return list(in_threads(lambda call: call(), calls))


def _local_path(text: str) -> Path:
    try:
        path = Path(text).expanduser().absolute()
        str(path).encode()  # it goes into the manifest, after the credits are spent
    except (RuntimeError, UnicodeEncodeError) as error:  # an unknown ~user; a name that is not UTF-8
        raise InvalidInput(f"result_path: cannot use {text!r}: {error}") from None
    return path


def _draft_name() -> str:
    return f".{secrets.token_hex(16)}.tmp"


class _LocalFiles:
    # Making a Path costs as much as reading a small file, so each question's files do without.
    # ruff: noqa: PTH105, PTH123
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, name: str) -> bytes:
        with open(f"{self._root}/{name}", "rb", buffering=0) as file:
            return file.read()

    def open(self, name: str) -> IO[bytes]:
        return (self._root / name).open("rb")

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        path = f"{self._root}/{name}"
        parent = path.rpartition("/")[0]
        draft = f"{parent}/{_draft_name()}"
        try:
            file = open(draft, "wb")  # noqa: SIM115
        except FileNotFoundError:
            Path(parent).mkdir(parents=True, exist_ok=True)
            file = open(draft, "wb")  # noqa: SIM115
        try:
            with file:
                file.writelines(chunks)
            os.replace(draft, path)
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise

    def names(self, folder: str) -> list[str]:
        return [path.name for path in (self._root / folder).iterdir()]

    def remove(self, name: str) -> None:
        (self._root / name).unlink()


class _RemoteFiles:
    def __init__(self, root: Any, storage_options: Mapping[str, Any]) -> None:
        from upath import UPath

        try:
            path = root if hasattr(root, "fs") else UPath(root, **storage_options)
            self._fs, self._root = path.fs, path.path.rstrip("/")
        except Exception as error:  # each back end has its own errors, and some connect at once
            raise InvalidInput(f"result_path: {without_password(error)}") from None
        self._is_file_server = str(root).partition("://")[0] in _FILE_SERVERS
        self._lock: AbstractContextManager[Any] = _FILE_SERVER_LOCK if self._is_file_server else nullcontext()
        # Without this, s3fs asks for a file's size before each read.
        read = getattr(self._fs, "_cat_file", self._fs.cat_file)
        self._whole = (
            {"max_concurrency": 1} if "max_concurrency" in inspect.signature(read).parameters else {}
        )

    def read(self, name: str) -> bytes:
        with self._lock:
            return bytes(self._fs.cat_file(f"{self._root}/{name}", **self._whole))

    def open(self, name: str) -> IO[bytes]:
        if self._is_file_server:
            return io.BytesIO(self.read(name))
        self._fs.invalidate_cache()
        copy = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115  fsspec reads lines slowly
        with self._fs.open(f"{self._root}/{name}", "rb") as file:
            shutil.copyfileobj(file, copy)
        copy.seek(0)
        return copy

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        path = f"{self._root}/{name}"
        parent = path.rpartition("/")[0]
        target = f"{parent}/{_draft_name()}" if self._is_file_server else path
        # An upload that is closed half-way would be committed, so it starts only once all is there.
        with tempfile.SpooledTemporaryFile(IN_MEMORY) as draft:
            for chunk in chunks:
                draft.write(chunk)
            with self._lock:
                try:
                    self._upload(draft, target)
                except Exception:
                    if self._fs.async_impl:  # an object store, where makedirs could create a bucket
                        raise
                    self._fs.invalidate_cache()
                    self._fs.makedirs(parent, exist_ok=True)
                    self._upload(draft, target)
                if target != path:
                    self._fs.mv(target, path)

    def _upload(self, draft: IO[bytes], path: str) -> None:
        size = draft.seek(0, os.SEEK_END)
        draft.seek(0)
        if size <= IN_MEMORY and self._fs.async_impl:
            self._fs.pipe_file(path, draft.read())  # one request
        else:
            with self._fs.open(path, "wb") as file:
                shutil.copyfileobj(draft, file)

    def names(self, folder: str) -> list[str]:
        with self._lock:
            self._fs.invalidate_cache()
            paths = self._fs.ls(f"{self._root}/{folder}".rstrip("/") or "/", detail=False)
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def remove(self, name: str) -> None:
        with self._lock:
            self._fs.rm_file(f"{self._root}/{name}")
