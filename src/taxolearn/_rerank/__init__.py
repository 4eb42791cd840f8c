"""The second stage: a few candidates, ranked again by the training rows that are nearest."""
