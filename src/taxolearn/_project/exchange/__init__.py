"""The files that go in and out of a project: rows, exports, filled-in labels and rules."""
