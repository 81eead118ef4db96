"""Kills a busy server again and again, and sees that nothing is lost or left. See scripts/fault-run."""
