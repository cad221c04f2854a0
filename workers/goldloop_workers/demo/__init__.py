"""Small projects that show the loop: two to label, and one that a simulated team fills."""
