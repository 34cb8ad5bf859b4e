"""Data that stays on disk, or on a cluster, and is read a piece at a time."""
