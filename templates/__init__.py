"""Jinja2 templates. They lay out text and never choose an instruction."""
