"""Commands that need torch. The `goldloop` command finds them by entry point."""
