"""Bytes in and out: the two transports, SSE framing and the rules that keep a key safe."""
