"""Bringing a fitted model up to date."""
