"""What every kernel needs: compiled modules, threads, input checks, memory and progress."""
