"""Brainstormer: agent builds."""
