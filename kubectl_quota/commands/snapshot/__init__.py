"""`snapshot`: save objects for offline use."""
