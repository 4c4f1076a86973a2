"""Tests that record the running kernel. They need root, and skip without it."""
