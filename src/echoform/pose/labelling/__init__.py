"""Pseudo-labels from a take's video. `job.label` is the entry; docs/labelling.md is the manual."""
