"""Time to last byte in classical and post-quantum TLS 1.3, over an emulated link."""
