"""The facts of each service, and its clients."""
