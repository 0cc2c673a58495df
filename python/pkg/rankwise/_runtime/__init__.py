"""Loading the core, starting MPI, errors, and the hooks that end a failed job."""
