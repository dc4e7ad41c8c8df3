"""What every public class shares: rules for parameters, the text of docstrings, and saving."""
