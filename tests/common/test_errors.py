import json
import pickle

import pytest

from brime_common import BatchIncomplete, InvalidInput, JobError
from brime_common.display import one_line

FIELDS = {
    "code": "timeout",
    "retryable": True,
    "remedy": "Ask less.",
    "retry_after": 7.0,
    "job_id": "rsh_1",
    "request_id": "req_1",
    "partial_answer": "So far",
    "http_status": 504,
}


@pytest.mark.parametrize("kind", [JobError, *JobError.__subclasses__()])
@pytest.mark.parametrize(
    "carry",
    [
        lambda error: pickle.loads(pickle.dumps(error)),
        lambda error: JobError.from_dict(json.loads(json.dumps(error.to_dict()))),
    ],
    ids=["pickle", "json"],
)
def test_an_error_travels_whole(kind, carry):
    arrived = carry(kind("It broke.", **FIELDS))
    assert type(arrived) is kind
    assert vars(arrived).items() >= FIELDS.items()
    assert str(arrived) == "It broke. [timeout, job rsh_1, request req_1] Ask less."


def test_other_errors_pickle():
    assert pickle.loads(pickle.dumps(BatchIncomplete("Some", manifest={"a": 1}))).manifest == {"a": 1}
    assert str(pickle.loads(pickle.dumps(InvalidInput("query: is empty")))) == "query: is empty"


def test_an_error_from_a_newer_release_opens():
    error = JobError.from_dict({"type": "Novel", "message": "New.", "code": "novel", "novel_field": 1})
    assert (type(error), error.code) == (JobError, "novel")


def test_remote_text_cannot_forge_log_lines():
    assert one_line("a\r\nERROR b\x1b[2J\u2028c\0") == "a ERROR b [2J c"
    assert one_line("x" * 600) == "x" * 500 + "…"
