"""The formats that `writer.write_table` can write."""
