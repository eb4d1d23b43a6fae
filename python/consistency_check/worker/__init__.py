"""The process that runs Python kernels and references for consistency-check."""
