"""Every operation as a PyTorch operator, and the routing of PyTorch's own sorts."""
