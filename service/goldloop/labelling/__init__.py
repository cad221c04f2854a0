"""From a lease to an answer, a label and a review, and what each costs."""
