"""File readers and writers. They stream, and need no database. See `reading` and `writers`."""
