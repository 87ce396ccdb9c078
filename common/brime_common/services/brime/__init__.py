"""Brime: research, search and extract."""
