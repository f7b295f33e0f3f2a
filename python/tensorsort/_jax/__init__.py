"""Every operation as a JAX primitive."""
