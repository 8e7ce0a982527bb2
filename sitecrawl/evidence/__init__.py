"""Judging what a site answers. docs/junk.md has the rules: a guess may order the queue, and no more."""
