"""Two small projects that show the loop: one to label, and one that a simulated team fills."""
