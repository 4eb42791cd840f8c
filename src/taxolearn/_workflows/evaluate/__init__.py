"""How a model does on labelled rows: figures, and a report."""
