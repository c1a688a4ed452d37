"""The compiled kernels. Reach them through `fastdr.runtime.compiled`."""
