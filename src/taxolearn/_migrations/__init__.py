"""All that opens the model files and pickles of earlier releases."""
