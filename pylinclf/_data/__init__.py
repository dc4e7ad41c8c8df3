"""X, y and weights as users bring them, checked and put in the forms that the core reads."""
