"""Sense people with radio."""
