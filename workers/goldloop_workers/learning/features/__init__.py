"""What is known of items before any label: their views, neighbours and copies."""
