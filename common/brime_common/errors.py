class InvalidInput(ValueError):
    """Input that was refused before any request was sent."""
