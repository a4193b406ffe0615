"""Tools for what kernels leave behind."""
