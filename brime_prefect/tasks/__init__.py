"""The tasks. Each is written once, as a coroutine, of which the factory makes a sync and an async task.

An option left at None is not set: its default and its check are in the core's schemas.
`**unknown` turns a misspelt name into `InvalidInput`, like any other bad input.
"""
