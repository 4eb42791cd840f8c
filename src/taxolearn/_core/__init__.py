"""What every stage shares: errors, threads, compiled-code support and the sparse matrix."""
