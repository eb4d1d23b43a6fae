"""The catalogue's operators in each framework. Each module has `run(op, attrs, inputs)`."""
