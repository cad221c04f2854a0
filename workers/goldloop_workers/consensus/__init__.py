"""`goldloop consensus`: from files of votes and items to labels and a table of annotators."""
