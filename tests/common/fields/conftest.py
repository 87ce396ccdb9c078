import pytest

from brime_common import ResearchResult, Source
from brime_common.fields import with_fields


@pytest.fixture
def read():
    """Reads fields from an answer that has nine sources, https://example.com/1 to /9."""

    def read(answer, fields, extractor=None, **more):
        sources = [Source(url=f"https://example.com/{n}", title=f"Page {n}") for n in range(1, 10)]
        result = ResearchResult(answer=answer, sources=sources, credits_used=5, **more)
        return with_fields(result, fields, extractor)

    return read
