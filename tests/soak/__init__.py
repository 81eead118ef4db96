"""Keeps a server under mixed load for a long time, and judges whether it leaks. See scripts/soak."""
