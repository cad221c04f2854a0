"""Looking through the data, finding its faults and mending them."""
