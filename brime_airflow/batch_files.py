"""A batch's storage, as worker and triggerer both reach it. All calls block.

The questions travel through the run's folder. That keeps a long list out of Airflow's database, and
proves before anything is spent that both sides see the same folder.
"""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import ObjectStoragePath

from brime_common import InvalidInput
from brime_common.batch.folder import Folder
from brime_common.batch.stored import Stored


class QuestionList(Stored):
    questions: list[Any]


def address_of(path: object, field: str) -> str:
    """A path as text that means the same in another process."""
    if not isinstance(path, str | os.PathLike | ObjectStoragePath) or not str(path).strip():
        raise InvalidInput(f"{field}: must be a path or a URL")
    address = str(path)
    if "://" not in address:
        return str(Path(address).expanduser().absolute())
    if urlsplit(address).password:
        raise InvalidInput(
            f"{field}: must hold no password; name a connection, as in s3://conn_id@bucket/path"
        )
    return address


def open_path(address: str) -> Any:
    """`s3://conn_id@bucket/path` takes its credentials from an Airflow connection."""
    return ObjectStoragePath(address) if urlsplit(address).username else address


def write_question_list(result_path: Any, run: str, questions: list[Any]) -> None:
    folder = Folder(result_path)
    try:
        folder.save(f"{run}/questions.json", QuestionList(questions=questions))
    except Exception as error:  # each storage backend has its own errors
        raise InvalidInput(f"result_path: cannot write to {folder.address(run)}: {error}") from error


def read_question_list(result_path: Any, run: str) -> list[Any]:
    folder = Folder(result_path)
    if (stored := folder.load(f"{run}/questions.json", QuestionList)) is None:
        raise InvalidInput(
            f"result_path: the triggerer does not see {folder.address(run)}, which the worker wrote. "
            "Use an object store or a shared volume, or deferrable=False."
        )
    return stored.questions
