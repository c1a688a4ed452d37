"""One module of benchmark jobs for each family of methods."""
