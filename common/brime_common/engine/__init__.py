"""Submitting, following and retrying, written once for every service and transport."""
