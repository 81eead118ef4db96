//! Backups of a hearth data folder.
