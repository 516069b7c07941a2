"""Holds what circle-shaper infers and writes against what real runtimes compute."""
