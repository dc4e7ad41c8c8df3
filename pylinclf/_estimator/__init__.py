"""What all estimators share: base classes, parameter rules, reports and saving."""
