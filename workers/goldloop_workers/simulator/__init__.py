"""What `goldloop simulate` needs around the learner: files in, curves and reports out."""
