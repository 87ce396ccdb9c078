import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brime_common import ReplyTooLarge
from brime_common.http.sse import Frame, Framer
from brime_common.http.transport import MAX_BYTES

TEXT = "für 東京 🙂 \u2028 \x85 \x0b"
LINES = ["\ufeffevent: a", "id: 1", f"data: {TEXT}", "", ": note", "", "data: x", ": note", "data:y", ""]
PIECES = [b"\n", b"\r", b"\r\n", b"\n\n", b"data: ", b"data", b"id:", b"event: ", b":", b"\xef\xbb\xbf", b"x"]


def frames(chunks):
    framer = Framer()
    return [frame for chunk in chunks if chunk for frame in framer.feed(chunk)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_stream_split_at_every_byte(line_end):
    stream = "".join(line + line_end for line in LINES).encode()
    for at in range(len(stream)):
        assert frames([stream[:at], stream[at:]]) == [Frame("a", TEXT, "1"), Frame("message", "x\ny", None)]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*PIECES, TEXT.encode()]) | st.binary(max_size=3), max_size=40).map(b"".join),
    st.lists(st.integers(0, 200)),
)
def test_how_a_stream_is_cut_never_changes_its_events(stream, cuts):
    cuts = [0, *sorted(cuts), None]
    whole = frames([stream])
    assert frames(stream[start:end] for start, end in zip(cuts, cuts[1:], strict=False)) == whole  # noqa: RUF007
    assert frames(bytes([byte]) for byte in stream) == whole


@pytest.mark.parametrize("tail", [b"data: b", b"data: b\n", b"data: b\r\n", b"data: b\r"])
def test_a_cut_off_frame_is_dropped(tail):
    assert frames([b"data: a\n\n" + tail]) == [Frame("message", "a", None)]


@pytest.mark.timeout(60)  # quadratic work would take hours
def test_a_large_event_in_tiny_chunks():
    [frame] = frames([b"data: ", *[b"x" * 12] * 250_000, b"\n\n"])
    assert len(frame.data) == 3_000_000


def test_the_limit_is_on_one_event_and_not_on_the_stream():
    half = b"data: " + b"x" * (MAX_BYTES // 2)
    assert len(frames([half, b"\n\n"] * 3)) == 3
    with pytest.raises(ReplyTooLarge):
        frames([half, b"\n", half])
