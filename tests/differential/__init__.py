"""Compares circle-shaper's inferred shapes with those the LiteRT interpreter computes."""
