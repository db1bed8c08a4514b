"""Ordinary working days, played through the real Claude Code. See docs/coding-day.md."""
